define ptx_kernel void @lazyt_Map(ptr %workspace, i32 %phase, i32 %size0, i64 %reciprocal0, ptr noalias readonly %argument0, float %argument1, ptr %argument3) nounwind "nvvm.maxntid"="256" "nvvm.minctasm"="1" {
entry:
  %local14 = alloca i32
  %local33 = alloca i32
  %local40 = alloca i32
  %local47 = alloca i32
  %v1 = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %v2 = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %v3 = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %v4 = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.x()
  %v5 = mul i32 %v3, 256
  %v6 = add i32 %v5, %v1
  %v7 = mul i32 %v4, 256
  %v8 = mul i32 %size0, 1
  %v9 = and i32 %v8, -1
  %v10 = mul i32 %v7, 1
  %v11 = mul i32 %v6, 1
  %v12 = add i32 0, %v11
  %v13 = mul i32 %v10, 4
  store i32 %v12, ptr %local14
  %v17 = icmp slt i32 %v12, %v9
  br i1 %v17, label %loop15, label %endloop16
loop15:
  %v18 = load i32, ptr %local14
  %v19 = freeze i32 %v18
  %v20 = mul i32 %v10, 1
  %v21 = add i32 %v19, %v20
  %v22 = mul i32 %v10, 2
  %v23 = add i32 %v19, %v22
  %v24 = mul i32 %v10, 3
  %v25 = add i32 %v19, %v24
  %v26 = icmp slt i32 %v21, %v9
  %v27 = icmp slt i32 %v23, %v9
  %v28 = icmp slt i32 %v25, %v9
  %v29 = getelementptr float, ptr %argument0, i32 %v19
  %v30 = load i32, ptr %v29, align 4
  %v31 = bitcast i32 %v30 to float
  %v32 = getelementptr float, ptr %argument0, i32 %v21
  store i32 0, ptr %local33
  br i1 %v26, label %then35, label %endif34
then35:
  %v36 = load i32, ptr %v32, align 4
  store i32 %v36, ptr %local33
  br label %endif34
endif34:
  %v37 = load i32, ptr %local33
  %v38 = bitcast i32 %v37 to float
  %v39 = getelementptr float, ptr %argument0, i32 %v23
  store i32 0, ptr %local40
  br i1 %v27, label %then42, label %endif41
then42:
  %v43 = load i32, ptr %v39, align 4
  store i32 %v43, ptr %local40
  br label %endif41
endif41:
  %v44 = load i32, ptr %local40
  %v45 = bitcast i32 %v44 to float
  %v46 = getelementptr float, ptr %argument0, i32 %v25
  store i32 0, ptr %local47
  br i1 %v28, label %then49, label %endif48
then49:
  %v50 = load i32, ptr %v46, align 4
  store i32 %v50, ptr %local47
  br label %endif48
endif48:
  %v51 = load i32, ptr %local47
  %v52 = bitcast i32 %v51 to float
  %v53 = fmul float %v31, %argument1
  %v54 = getelementptr float, ptr %argument3, i32 %v19
  %v55 = bitcast float %v53 to i32
  store i32 %v55, ptr %v54, align 4
  %v56 = fmul float %v38, %argument1
  %v57 = getelementptr float, ptr %argument3, i32 %v21
  %v58 = bitcast float %v56 to i32
  br i1 %v26, label %then60, label %endif59
then60:
  store i32 %v58, ptr %v57, align 4
  br label %endif59
endif59:
  %v61 = fmul float %v45, %argument1
  %v62 = getelementptr float, ptr %argument3, i32 %v23
  %v63 = bitcast float %v61 to i32
  br i1 %v27, label %then65, label %endif64
then65:
  store i32 %v63, ptr %v62, align 4
  br label %endif64
endif64:
  %v66 = fmul float %v52, %argument1
  %v67 = getelementptr float, ptr %argument3, i32 %v25
  %v68 = bitcast float %v66 to i32
  br i1 %v28, label %then70, label %endif69
then70:
  store i32 %v68, ptr %v67, align 4
  br label %endif69
endif69:
  %v71 = add i32 %v19, %v13
  store i32 %v71, ptr %local14
  %v72 = icmp slt i32 %v71, %v9
  br i1 %v72, label %loop15, label %endloop16
endloop16:
  ret void
}
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.nctaid.x()
