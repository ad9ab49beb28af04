define void @kernel(ptr %words, ptr %table, i64 %phase, i64 %task, ptr %scratch) nounwind {
entry:
  %local47 = alloca i64
  %local56 = alloca i64
  %local79 = alloca i64
  %v1 = load i64, ptr %words, align 8
  %v2 = getelementptr i64, ptr %words, i64 1
  %v3 = load i64, ptr %v2, align 8
  %v4 = getelementptr i64, ptr %words, i64 2
  %v5 = load i64, ptr %v4, align 8
  %v6 = getelementptr i64, ptr %words, i64 3
  %v7 = load i64, ptr %v6, align 8
  %v8 = load ptr, ptr %table, align 8
  %v9 = getelementptr i64, ptr %words, i64 4
  %v10 = load i64, ptr %v9, align 8
  %v11 = getelementptr i8, ptr %v8, i64 %v10
  %v12 = getelementptr i64, ptr %words, i64 5
  %v13 = load i64, ptr %v12, align 8
  %v14 = getelementptr i64, ptr %words, i64 6
  %v15 = load i64, ptr %v14, align 8
  %v16 = getelementptr i64, ptr %table, i64 %v15
  %v17 = load ptr, ptr %v16, align 8
  %v18 = getelementptr i64, ptr %words, i64 7
  %v19 = load i64, ptr %v18, align 8
  %v20 = getelementptr i8, ptr %v17, i64 %v19
  %v21 = getelementptr i64, ptr %words, i64 8
  %v22 = load i64, ptr %v21, align 8
  %v23 = getelementptr i64, ptr %table, i64 %v22
  %v24 = load double, ptr %v23, align 8
  %v25 = fptrunc double %v24 to float
  %v26 = getelementptr i64, ptr %words, i64 9
  %v27 = load i64, ptr %v26, align 8
  %v28 = getelementptr i64, ptr %table, i64 %v27
  %v29 = load ptr, ptr %v28, align 8
  %v30 = getelementptr i64, ptr %words, i64 10
  %v31 = load i64, ptr %v30, align 8
  %v32 = getelementptr i8, ptr %v29, i64 %v31
  %v33 = add i64 %v13, %v3
  %v34 = sub i64 %v33, 1
  %v35 = sdiv i64 %v34, %v3
  %v36 = sdiv i64 %task, %v35
  %v37 = mul i64 %v36, %v35
  %v38 = sub i64 %task, %v37
  %v39 = mul i64 %v38, %v3
  %v40 = add i64 %v39, %v3
  %v41 = icmp slt i64 %v40, %v13
  %v42 = select i1 %v41, i64 %v40, i64 %v13
  %v43 = mul i64 %v36, %v1
  %v44 = add i64 %v43, %v1
  %v45 = icmp slt i64 %v44, 1
  %v46 = select i1 %v45, i64 %v44, i64 1
  store i64 %v43, ptr %local47
  %v50 = icmp slt i64 %v43, %v46
  br i1 %v50, label %loop48, label %endloop49
loop48:
  %v51 = load i64, ptr %local47
  %v52 = freeze i64 %v51
  %v53 = sub i64 %v42, %v39
  %v54 = and i64 %v53, -8
  %v55 = add i64 %v39, %v54
  store i64 %v39, ptr %local56
  %v59 = icmp slt i64 %v39, %v55
  br i1 %v59, label %loop57, label %endloop58
loop57:
  %v60 = load i64, ptr %local56
  %v61 = freeze i64 %v60
  %v62 = getelementptr float, ptr %v20, i64 %v61
  %v63 = getelementptr i8, ptr %v62, i64 4096
  call void @llvm.prefetch.p0(ptr %v63, i32 0, i32 3, i32 1)
  %v64 = getelementptr float, ptr %v32, i64 %v61
  %v65 = getelementptr i8, ptr %v64, i64 4096
  call void @llvm.prefetch.p0(ptr %v65, i32 0, i32 3, i32 1)
  %v66 = getelementptr float, ptr %v20, i64 %v61
  %v67 = load <8 x float>, ptr %v66, align 4
  %v68 = insertelement <8 x float> poison, float %v25, i32 0
  %v69 = shufflevector <8 x float> %v68, <8 x float> poison, <8 x i32> <i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0>
  %v70 = fmul <8 x float> %v67, %v69
  %v71 = getelementptr float, ptr %v32, i64 %v61
  store <8 x float> %v70, ptr %v71, align 4
  %v72 = add i64 %v61, 8
  store i64 %v72, ptr %local56
  %v73 = icmp slt i64 %v72, %v55
  br i1 %v73, label %loop57, label %endloop58
endloop58:
  %v74 = sub i64 %v42, %v55
  %v75 = and i64 %v74, 7
  %v76 = sub i64 %v42, %v75
  %v77 = shl i64 1, %v75
  %v78 = sub i64 %v77, 1
  store i64 %v55, ptr %local79
  %v82 = icmp slt i64 %v55, %v42
  br i1 %v82, label %loop80, label %endloop81
loop80:
  %v83 = load i64, ptr %local79
  %v84 = freeze i64 %v83
  %v85 = sub i64 %v42, %v84
  %v86 = trunc i64 %v85 to i32
  %v87 = insertelement <8 x i32> poison, i32 %v86, i32 0
  %v88 = shufflevector <8 x i32> %v87, <8 x i32> poison, <8 x i32> <i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0>
  %v89 = icmp slt <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>, %v88
  %v90 = getelementptr float, ptr %v20, i64 %v84
  %v91 = getelementptr i8, ptr %v90, i64 4096
  call void @llvm.prefetch.p0(ptr %v91, i32 0, i32 3, i32 1)
  %v92 = getelementptr float, ptr %v32, i64 %v84
  %v93 = getelementptr i8, ptr %v92, i64 4096
  call void @llvm.prefetch.p0(ptr %v93, i32 0, i32 3, i32 1)
  %v94 = getelementptr float, ptr %v20, i64 %v84
  %v95 = call <8 x float> @llvm.masked.load.v8f32.p0(ptr %v94, <8 x i1> %v89, <8 x float> splat (float 0x0000000000000000))
  %v96 = insertelement <8 x float> poison, float %v25, i32 0
  %v97 = shufflevector <8 x float> %v96, <8 x float> poison, <8 x i32> <i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0>
  %v98 = fmul <8 x float> %v95, %v97
  %v99 = getelementptr float, ptr %v32, i64 %v84
  call void @llvm.masked.store.v8f32.p0(<8 x float> %v98, ptr %v99, <8 x i1> %v89)
  %v100 = add i64 %v84, 8
  store i64 %v100, ptr %local79
  %v101 = icmp slt i64 %v100, %v42
  br i1 %v101, label %loop80, label %endloop81
endloop81:
  %v102 = add i64 %v52, 1
  store i64 %v102, ptr %local47
  %v103 = icmp slt i64 %v102, %v46
  br i1 %v103, label %loop48, label %endloop49
endloop49:
  ret void
}
declare void @llvm.prefetch.p0(ptr, i32, i32, i32)
declare <8 x float> @llvm.masked.load.v8f32.p0(ptr, <8 x i1>, <8 x float>)
declare void @llvm.masked.store.v8f32.p0(<8 x float>, ptr, <8 x i1>)
