define void @kernel(ptr %words, ptr %table, i64 %phase, i64 %task, ptr %scratch) nounwind {
entry:
  %local49 = alloca i64
  %local58 = alloca i64
  %local81 = alloca i64
  %v1 = load i64, ptr %words, align 8
  %v2 = getelementptr i64, ptr %words, i64 1
  %v3 = load i64, ptr %v2, align 8
  %v4 = getelementptr i64, ptr %words, i64 2
  %v5 = load i64, ptr %v4, align 8
  %v6 = getelementptr i64, ptr %words, i64 3
  %v7 = load i64, ptr %v6, align 8
  %v8 = getelementptr i64, ptr %words, i64 4
  %v9 = load i64, ptr %v8, align 8
  %v10 = load ptr, ptr %table, align 8
  %v11 = getelementptr i64, ptr %words, i64 5
  %v12 = load i64, ptr %v11, align 8
  %v13 = getelementptr i8, ptr %v10, i64 %v12
  %v14 = getelementptr i64, ptr %words, i64 6
  %v15 = load i64, ptr %v14, align 8
  %v16 = getelementptr i64, ptr %words, i64 7
  %v17 = load i64, ptr %v16, align 8
  %v18 = getelementptr i64, ptr %table, i64 %v17
  %v19 = load ptr, ptr %v18, align 8
  %v20 = getelementptr i64, ptr %words, i64 8
  %v21 = load i64, ptr %v20, align 8
  %v22 = getelementptr i8, ptr %v19, i64 %v21
  %v23 = getelementptr i64, ptr %words, i64 9
  %v24 = load i64, ptr %v23, align 8
  %v25 = getelementptr i64, ptr %table, i64 %v24
  %v26 = load double, ptr %v25, align 8
  %v27 = fptrunc double %v26 to float
  %v28 = getelementptr i64, ptr %words, i64 10
  %v29 = load i64, ptr %v28, align 8
  %v30 = getelementptr i64, ptr %table, i64 %v29
  %v31 = load ptr, ptr %v30, align 8
  %v32 = getelementptr i64, ptr %words, i64 11
  %v33 = load i64, ptr %v32, align 8
  %v34 = getelementptr i8, ptr %v31, i64 %v33
  %v35 = add i64 %v15, %v3
  %v36 = sub i64 %v35, 1
  %v37 = sdiv i64 %v36, %v3
  %v38 = sdiv i64 %task, %v37
  %v39 = mul i64 %v38, %v37
  %v40 = sub i64 %task, %v39
  %v41 = mul i64 %v40, %v3
  %v42 = add i64 %v41, %v3
  %v43 = icmp slt i64 %v42, %v15
  %v44 = select i1 %v43, i64 %v42, i64 %v15
  %v45 = mul i64 %v38, %v1
  %v46 = add i64 %v45, %v1
  %v47 = icmp slt i64 %v46, 1
  %v48 = select i1 %v47, i64 %v46, i64 1
  store i64 %v45, ptr %local49
  %v52 = icmp slt i64 %v45, %v48
  br i1 %v52, label %loop50, label %endloop51
loop50:
  %v53 = load i64, ptr %local49
  %v54 = freeze i64 %v53
  %v55 = sub i64 %v44, %v41
  %v56 = and i64 %v55, -8
  %v57 = add i64 %v41, %v56
  store i64 %v41, ptr %local58
  %v61 = icmp slt i64 %v41, %v57
  br i1 %v61, label %loop59, label %endloop60
loop59:
  %v62 = load i64, ptr %local58
  %v63 = freeze i64 %v62
  %v64 = getelementptr float, ptr %v22, i64 %v63
  %v65 = getelementptr i8, ptr %v64, i64 4096
  call void @llvm.prefetch.p0(ptr %v65, i32 0, i32 3, i32 1)
  %v66 = getelementptr float, ptr %v34, i64 %v63
  %v67 = getelementptr i8, ptr %v66, i64 4096
  call void @llvm.prefetch.p0(ptr %v67, i32 0, i32 3, i32 1)
  %v68 = getelementptr float, ptr %v22, i64 %v63
  %v69 = load <8 x float>, ptr %v68, align 4
  %v70 = insertelement <8 x float> poison, float %v27, i32 0
  %v71 = shufflevector <8 x float> %v70, <8 x float> poison, <8 x i32> <i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0>
  %v72 = fmul <8 x float> %v69, %v71
  %v73 = getelementptr float, ptr %v34, i64 %v63
  store <8 x float> %v72, ptr %v73, align 4
  %v74 = add i64 %v63, 8
  store i64 %v74, ptr %local58
  %v75 = icmp slt i64 %v74, %v57
  br i1 %v75, label %loop59, label %endloop60
endloop60:
  %v76 = sub i64 %v44, %v57
  %v77 = and i64 %v76, 7
  %v78 = sub i64 %v44, %v77
  %v79 = shl i64 1, %v77
  %v80 = sub i64 %v79, 1
  store i64 %v57, ptr %local81
  %v84 = icmp slt i64 %v57, %v44
  br i1 %v84, label %loop82, label %endloop83
loop82:
  %v85 = load i64, ptr %local81
  %v86 = freeze i64 %v85
  %v87 = sub i64 %v44, %v86
  %v88 = trunc i64 %v87 to i32
  %v89 = insertelement <8 x i32> poison, i32 %v88, i32 0
  %v90 = shufflevector <8 x i32> %v89, <8 x i32> poison, <8 x i32> <i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0>
  %v91 = icmp slt <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>, %v90
  %v92 = getelementptr float, ptr %v22, i64 %v86
  %v93 = getelementptr i8, ptr %v92, i64 4096
  call void @llvm.prefetch.p0(ptr %v93, i32 0, i32 3, i32 1)
  %v94 = getelementptr float, ptr %v34, i64 %v86
  %v95 = getelementptr i8, ptr %v94, i64 4096
  call void @llvm.prefetch.p0(ptr %v95, i32 0, i32 3, i32 1)
  %v96 = getelementptr float, ptr %v22, i64 %v86
  %v97 = call <8 x float> @llvm.masked.load.v8f32.p0(ptr %v96, <8 x i1> %v91, <8 x float> splat (float 0x0000000000000000))
  %v98 = insertelement <8 x float> poison, float %v27, i32 0
  %v99 = shufflevector <8 x float> %v98, <8 x float> poison, <8 x i32> <i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0>
  %v100 = fmul <8 x float> %v97, %v99
  %v101 = getelementptr float, ptr %v34, i64 %v86
  call void @llvm.masked.store.v8f32.p0(<8 x float> %v100, ptr %v101, <8 x i1> %v91)
  %v102 = add i64 %v86, 8
  store i64 %v102, ptr %local81
  %v103 = icmp slt i64 %v102, %v44
  br i1 %v103, label %loop82, label %endloop83
endloop83:
  %v104 = add i64 %v54, 1
  store i64 %v104, ptr %local49
  %v105 = icmp slt i64 %v104, %v48
  br i1 %v105, label %loop50, label %endloop51
endloop51:
  ret void
}
declare void @llvm.prefetch.p0(ptr, i32, i32, i32)
declare <8 x float> @llvm.masked.load.v8f32.p0(ptr, <8 x i1>, <8 x float>)
declare void @llvm.masked.store.v8f32.p0(<8 x float>, ptr, <8 x i1>)
