define void @kernel(ptr %words, ptr %table, i64 %phase, i64 %task, ptr %scratch) nounwind {
entry:
  %local52 = alloca i64
  %local75 = alloca i64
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
  %v49 = sub i64 %v44, %v41
  %v50 = and i64 %v49, -8
  %v51 = add i64 %v41, %v50
  store i64 %v41, ptr %local52
  %v55 = icmp slt i64 %v41, %v51
  br i1 %v55, label %loop53, label %endloop54
loop53:
  %v56 = load i64, ptr %local52
  %v57 = freeze i64 %v56
  %v58 = getelementptr float, ptr %v22, i64 %v57
  %v59 = getelementptr i8, ptr %v58, i64 4096
  call void @llvm.prefetch.p0(ptr %v59, i32 0, i32 3, i32 1)
  %v60 = getelementptr float, ptr %v34, i64 %v57
  %v61 = getelementptr i8, ptr %v60, i64 4096
  call void @llvm.prefetch.p0(ptr %v61, i32 0, i32 3, i32 1)
  %v62 = getelementptr float, ptr %v22, i64 %v57
  %v63 = load <8 x float>, ptr %v62, align 4
  %v64 = insertelement <8 x float> poison, float %v27, i32 0
  %v65 = shufflevector <8 x float> %v64, <8 x float> poison, <8 x i32> <i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0>
  %v66 = fmul <8 x float> %v63, %v65
  %v67 = getelementptr float, ptr %v34, i64 %v57
  store <8 x float> %v66, ptr %v67, align 4
  %v68 = add i64 %v57, 8
  store i64 %v68, ptr %local52
  %v69 = icmp slt i64 %v68, %v51
  br i1 %v69, label %loop53, label %endloop54
endloop54:
  %v70 = sub i64 %v44, %v51
  %v71 = and i64 %v70, 7
  %v72 = sub i64 %v44, %v71
  %v73 = shl i64 1, %v71
  %v74 = sub i64 %v73, 1
  store i64 %v51, ptr %local75
  %v78 = icmp slt i64 %v51, %v44
  br i1 %v78, label %loop76, label %endloop77
loop76:
  %v79 = load i64, ptr %local75
  %v80 = freeze i64 %v79
  %v81 = sub i64 %v44, %v80
  %v82 = trunc i64 %v81 to i32
  %v83 = insertelement <8 x i32> poison, i32 %v82, i32 0
  %v84 = shufflevector <8 x i32> %v83, <8 x i32> poison, <8 x i32> <i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0>
  %v85 = icmp slt <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>, %v84
  %v86 = getelementptr float, ptr %v22, i64 %v80
  %v87 = getelementptr i8, ptr %v86, i64 4096
  call void @llvm.prefetch.p0(ptr %v87, i32 0, i32 3, i32 1)
  %v88 = getelementptr float, ptr %v34, i64 %v80
  %v89 = getelementptr i8, ptr %v88, i64 4096
  call void @llvm.prefetch.p0(ptr %v89, i32 0, i32 3, i32 1)
  %v90 = getelementptr float, ptr %v22, i64 %v80
  %v91 = call <8 x float> @llvm.masked.load.v8f32.p0(ptr %v90, <8 x i1> %v85, <8 x float> splat (float 0x0000000000000000))
  %v92 = insertelement <8 x float> poison, float %v27, i32 0
  %v93 = shufflevector <8 x float> %v92, <8 x float> poison, <8 x i32> <i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0>
  %v94 = fmul <8 x float> %v91, %v93
  %v95 = getelementptr float, ptr %v34, i64 %v80
  call void @llvm.masked.store.v8f32.p0(<8 x float> %v94, ptr %v95, <8 x i1> %v85)
  %v96 = add i64 %v80, 8
  store i64 %v96, ptr %local75
  %v97 = icmp slt i64 %v96, %v44
  br i1 %v97, label %loop76, label %endloop77
endloop77:
  ret void
}
declare void @llvm.prefetch.p0(ptr, i32, i32, i32)
declare <8 x float> @llvm.masked.load.v8f32.p0(ptr, <8 x i1>, <8 x float>)
declare void @llvm.masked.store.v8f32.p0(<8 x float>, ptr, <8 x i1>)
