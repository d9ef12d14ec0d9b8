; ModuleID = 'app.s'
source_filename = "app.s"
target datalayout = "e-p:64:64-i64:64-i128:128-n32:64-S128"

@"section 1 .data" = internal global <{ i64, [8 x i8], i64, [8 x i8], i64, [8 x i8], i64, [8 x i8] }> <{ i64 ptrtoint (ptr getelementptr (i8, ptr @"section 3 .rodata", i64 75) to i64), [8 x i8] c"T\00\00\00\00\00\00\00", i64 ptrtoint (ptr getelementptr (i8, ptr @"section 3 .rodata", i64 81) to i64), [8 x i8] c"\E8\03\00\00\00\00\00\00", i64 ptrtoint (ptr getelementptr (i8, ptr @"section 3 .rodata", i64 87) to i64), [8 x i8] c"\A3\02\00\00\00\00\00\00", i64 ptrtoint (ptr getelementptr (i8, ptr @"section 3 .rodata", i64 93) to i64), [8 x i8] c"0\00\00\00\00\00\00\00" }>, align 16
@"section 3 .rodata" = internal constant <{ [100 x i8] }> <{ [100 x i8] c"%-7s %4ld kg, in sacks of %ld\0A\00%ld ways to stack them, %.2f kg on average\0A\00bolts\00flour\00tiles\00apples\00" }>, align 16

; Function Attrs: nounwind
define internal i64 @gcd(i64 %x0, i64 %x1) #0 {
entry:
  br label %line7.0

line7.0:                                          ; preds = %line8.1, %entry
  %x0.at.0 = phi i64 [ %x0, %entry ], [ %x1.at.0, %line8.1 ]
  %x1.at.0 = phi i64 [ %x1, %entry ], [ %v.22, %line8.1 ]
  %v.4 = icmp eq i64 %x1.at.0, 0
  br i1 %v.4, label %line13.6, label %line8.1

line8.1:                                          ; preds = %line7.0
  %v.11 = icmp eq i64 %x0.at.0, -9223372036854775808
  %v.12 = icmp eq i64 %x1.at.0, -1
  %v.13 = and i1 %v.11, %v.12
  %v.14 = select i1 %v.13, i64 1, i64 %x1.at.0
  %v.15 = sdiv i64 %x0.at.0, %v.14
  %v.21 = mul i64 %v.15, %x1.at.0
  %v.22 = sub i64 %x0.at.0, %v.21
  br label %line7.0

line13.6:                                         ; preds = %line7.0
  ret i64 %x0.at.0
}

; Function Attrs: nounwind
define internal i64 @stackings(i64 %x0, i64 %x19) #0 {
entry:
  %frame = alloca i8, i64 16, align 16
  %arguments = getelementptr i8, ptr %frame, i64 16
  %v.4 = icmp eq i64 %x0, 1
  %v.5 = sub i64 %x0, 1
  %v.9 = icmp slt i64 %x0, 1
  %v.18 = or i1 %v.4, %v.9
  br i1 %v.18, label %common.ret, label %line20.9

line20.9:                                         ; preds = %entry
  %v.21 = getelementptr i8, ptr %arguments, i64 -16
  %v.23 = getelementptr i8, ptr %arguments, i64 -8
  store i64 %x19, ptr %v.21, align 1
  store i64 0, ptr %v.23, align 1
  %v.40 = call i64 @stackings(i64 %v.5, i64 %x0)
  %v.43 = mul i64 %v.40, %x0
  br label %common.ret

common.ret:                                       ; preds = %entry, %line20.9
  %common.ret.op = phi i64 [ %v.43, %line20.9 ], [ 1, %entry ]
  ret i64 %common.ret.op
}

; Function Attrs: nounwind
define internal { i64, i64, i64, i64, i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } @describe(i64 %x0, i64 %x4, i64 %x5, i64 %x6, i64 %x7, i64 %x19, <2 x i64> %v0, <2 x i64> %v1, <2 x i64> %v2, <2 x i64> %v3, <2 x i64> %v4, <2 x i64> %v5, <2 x i64> %v6, <2 x i64> %v7, ptr %stack, i64 %stack.size) #0 {
entry:
  %frame = alloca i8, i64 16, align 16
  %arguments = getelementptr i8, ptr %frame, i64 16
  %v.3 = getelementptr i8, ptr %arguments, i64 -16
  %v.5 = getelementptr i8, ptr %arguments, i64 -8
  store i64 %x19, ptr %v.3, align 1
  store i64 0, ptr %v.5, align 1
  %v.13 = add i64 %x0, 8
  %v.14 = inttoptr i64 %v.13 to ptr
  %v.15 = load i64, ptr %v.14, align 1
  %v.25 = call i64 @gcd(i64 %v.15, i64 360)
  %v.29 = inttoptr i64 %x0 to ptr
  %v.30 = load i64, ptr %v.29, align 1
  %v.33 = load i64, ptr %v.14, align 1
  %v.59 = call i64 @"printf import"(i64 ptrtoint (ptr @"section 3 .rodata" to i64), i64 %v.30, i64 %v.33, i64 %v.25, i64 %x4, i64 %x5, i64 %x6, i64 %x7, <2 x i64> %v0, <2 x i64> %v1, <2 x i64> %v2, <2 x i64> %v3, <2 x i64> %v4, <2 x i64> %v5, <2 x i64> %v6, <2 x i64> %v7, ptr %stack, i64 %stack.size)
  %v.74 = insertvalue { i64, i64, i64, i64, i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } poison, i64 %v.33, 0
  %v.75 = insertvalue { i64, i64, i64, i64, i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.74, i64 %v.25, 1
  %v.76 = insertvalue { i64, i64, i64, i64, i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.75, i64 %x4, 2
  %v.77 = insertvalue { i64, i64, i64, i64, i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.76, i64 %x5, 3
  %v.78 = insertvalue { i64, i64, i64, i64, i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.77, i64 %x6, 4
  %v.79 = insertvalue { i64, i64, i64, i64, i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.78, i64 %x7, 5
  %v.80 = insertvalue { i64, i64, i64, i64, i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.79, <2 x i64> %v0, 6
  %v.81 = insertvalue { i64, i64, i64, i64, i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.80, <2 x i64> %v1, 7
  %v.82 = insertvalue { i64, i64, i64, i64, i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.81, <2 x i64> %v2, 8
  %v.83 = insertvalue { i64, i64, i64, i64, i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.82, <2 x i64> %v3, 9
  %v.84 = insertvalue { i64, i64, i64, i64, i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.83, <2 x i64> %v4, 10
  %v.85 = insertvalue { i64, i64, i64, i64, i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.84, <2 x i64> %v5, 11
  %v.86 = insertvalue { i64, i64, i64, i64, i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.85, <2 x i64> %v6, 12
  %v.87 = insertvalue { i64, i64, i64, i64, i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.86, <2 x i64> %v7, 13
  ret { i64, i64, i64, i64, i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.87
}

; Function Attrs: nounwind
define internal { i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } @lifted.main(i64 %x4, i64 %x5, i64 %x6, i64 %x7, i64 %x19, i64 %x20, i64 %x21, i64 %x29, <2 x i64> %v0, <2 x i64> %v1, <2 x i64> %v2, <2 x i64> %v3, <2 x i64> %v4, <2 x i64> %v5, <2 x i64> %v6, <2 x i64> %v7) #0 {
entry:
  %frame = alloca i8, i64 48, align 16
  %arguments = getelementptr i8, ptr %frame, i64 48
  %v.2 = ptrtoint ptr %arguments to i64
  %v.3 = getelementptr i8, ptr %arguments, i64 -48
  %v.5 = getelementptr i8, ptr %arguments, i64 -40
  %v.8 = add i64 %v.2, -48
  store i64 %x29, ptr %v.3, align 1
  store i64 0, ptr %v.5, align 1
  %v.10 = getelementptr i8, ptr %arguments, i64 -32
  %v.12 = getelementptr i8, ptr %arguments, i64 -24
  store i64 %x19, ptr %v.10, align 1
  store i64 %x20, ptr %v.12, align 1
  %v.14 = getelementptr i8, ptr %arguments, i64 -16
  store i64 %x21, ptr %v.14, align 1
  br label %line54.36

line54.36:                                        ; preds = %line54.36, %entry
  %x20.at.0 = phi i64 [ 0, %entry ], [ %v.73, %line54.36 ]
  %x21.at.0 = phi i64 [ 0, %entry ], [ %v.36, %line54.36 ]
  %v0.at.0 = phi <2 x i64> [ %v0, %entry ], [ %v.64, %line54.36 ]
  %v1.at.0 = phi <2 x i64> [ %v1, %entry ], [ %v.65, %line54.36 ]
  %v2.at.0 = phi <2 x i64> [ %v2, %entry ], [ %v.66, %line54.36 ]
  %v3.at.0 = phi <2 x i64> [ %v3, %entry ], [ %v.67, %line54.36 ]
  %v4.at.0 = phi <2 x i64> [ %v4, %entry ], [ %v.68, %line54.36 ]
  %x7.at.0 = phi i64 [ %x7, %entry ], [ %v.63, %line54.36 ]
  %x6.at.0 = phi i64 [ %x6, %entry ], [ %v.62, %line54.36 ]
  %x5.at.0 = phi i64 [ %x5, %entry ], [ %v.61, %line54.36 ]
  %x4.at.0 = phi i64 [ %x4, %entry ], [ %v.60, %line54.36 ]
  %v5.at.0 = phi <2 x i64> [ %v5, %entry ], [ %v.69, %line54.36 ]
  %v6.at.0 = phi <2 x i64> [ %v6, %entry ], [ %v.70, %line54.36 ]
  %v7.at.0 = phi <2 x i64> [ %v7, %entry ], [ %v.71, %line54.36 ]
  %v.25 = shl i64 %x20.at.0, 4
  %v.27 = add i64 ptrtoint (ptr @"section 1 .data" to i64), %v.25
  %v.30 = add i64 %v.27, 8
  %v.31 = inttoptr i64 %v.30 to ptr
  %v.32 = load i64, ptr %v.31, align 1
  %v.36 = add i64 %x21.at.0, %v.32
  %v.40 = inttoptr i64 %v.8 to ptr
  %v.57 = call { i64, i64, i64, i64, i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } @describe(i64 %v.27, i64 %x4.at.0, i64 %x5.at.0, i64 %x6.at.0, i64 %x7.at.0, i64 ptrtoint (ptr @"section 1 .data" to i64), <2 x i64> %v0.at.0, <2 x i64> %v1.at.0, <2 x i64> %v2.at.0, <2 x i64> %v3.at.0, <2 x i64> %v4.at.0, <2 x i64> %v5.at.0, <2 x i64> %v6.at.0, <2 x i64> %v7.at.0, ptr %v.40, i64 48)
  %v.58 = extractvalue { i64, i64, i64, i64, i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.57, 0
  %v.59 = extractvalue { i64, i64, i64, i64, i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.57, 1
  %v.60 = extractvalue { i64, i64, i64, i64, i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.57, 2
  %v.61 = extractvalue { i64, i64, i64, i64, i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.57, 3
  %v.62 = extractvalue { i64, i64, i64, i64, i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.57, 4
  %v.63 = extractvalue { i64, i64, i64, i64, i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.57, 5
  %v.64 = extractvalue { i64, i64, i64, i64, i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.57, 6
  %v.65 = extractvalue { i64, i64, i64, i64, i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.57, 7
  %v.66 = extractvalue { i64, i64, i64, i64, i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.57, 8
  %v.67 = extractvalue { i64, i64, i64, i64, i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.57, 9
  %v.68 = extractvalue { i64, i64, i64, i64, i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.57, 10
  %v.69 = extractvalue { i64, i64, i64, i64, i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.57, 11
  %v.70 = extractvalue { i64, i64, i64, i64, i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.57, 12
  %v.71 = extractvalue { i64, i64, i64, i64, i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.57, 13
  %v.73 = add i64 %x20.at.0, 1
  %v.76 = icmp eq i64 %v.73, 4
  %v.79 = xor i1 %v.76, true
  br i1 %v.79, label %line54.36, label %line63.44

line63.44:                                        ; preds = %line54.36
  %v.91 = call i64 @stackings(i64 %v.73, i64 ptrtoint (ptr @"section 1 .data" to i64))
  %v.95 = sitofp i64 %v.36 to double
  %v.100 = sitofp i64 %v.73 to double
  %v.102 = bitcast double %v.100 to i64
  %v.103 = insertelement <2 x i64> zeroinitializer, i64 %v.102, i32 0
  %v.110 = fdiv double %v.95, %v.100
  %v.112 = bitcast double %v.110 to i64
  %v.113 = insertelement <2 x i64> zeroinitializer, i64 %v.112, i32 0
  %v.139 = call i64 @"printf import"(i64 ptrtoint (ptr getelementptr (i8, ptr @"section 3 .rodata", i64 31) to i64), i64 %v.91, i64 %v.58, i64 %v.59, i64 %v.60, i64 %v.61, i64 %v.62, i64 %v.63, <2 x i64> %v.113, <2 x i64> %v.103, <2 x i64> %v.66, <2 x i64> %v.67, <2 x i64> %v.68, <2 x i64> %v.69, <2 x i64> %v.70, <2 x i64> %v.71, ptr %v.40, i64 48)
  %v.154 = insertvalue { i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } { i64 0, i64 poison, <2 x i64> poison, <2 x i64> poison, <2 x i64> poison, <2 x i64> poison }, i64 %v.91, 1
  %v.155 = insertvalue { i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.154, <2 x i64> %v.113, 2
  %v.156 = insertvalue { i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.155, <2 x i64> %v.103, 3
  %v.157 = insertvalue { i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.156, <2 x i64> %v.66, 4
  %v.158 = insertvalue { i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.157, <2 x i64> %v.67, 5
  ret { i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.158
}

define signext i32 @main(i32 %p0, ptr %p1, ptr %p2) {
  %v.4 = call { i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } @lifted.main(i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, <2 x i64> zeroinitializer, <2 x i64> zeroinitializer, <2 x i64> zeroinitializer, <2 x i64> zeroinitializer, <2 x i64> zeroinitializer, <2 x i64> zeroinitializer, <2 x i64> zeroinitializer, <2 x i64> zeroinitializer)
  %v.5 = extractvalue { i64, i64, <2 x i64>, <2 x i64>, <2 x i64>, <2 x i64> } %v.4, 0
  %v.11 = trunc i64 %v.5 to i32
  ret i32 %v.11
}

; Function Attrs: nobuiltin
declare ptr @forklift_list_of_arguments(ptr, ptr, i64, ptr) #1

; Function Attrs: nobuiltin
declare i64 @forklift_list_words(ptr) #1

; Function Attrs: alwaysinline nounwind
define internal i64 @"printf import"(i64 %x0, i64 %x1, i64 %x2, i64 %x3, i64 %x4, i64 %x5, i64 %x6, i64 %x7, <2 x i64> %v0, <2 x i64> %v1, <2 x i64> %v2, <2 x i64> %v3, <2 x i64> %v4, <2 x i64> %v5, <2 x i64> %v6, <2 x i64> %v7, ptr %stack, i64 %stack.size) #2 {
  %v.1 = inttoptr i64 %x0 to ptr
  %v.2 = alloca [7 x i64], align 8
  store i64 %x1, ptr %v.2, align 8
  %v.4 = getelementptr i8, ptr %v.2, i64 8
  store i64 %x2, ptr %v.4, align 8
  %v.5 = getelementptr i8, ptr %v.2, i64 16
  store i64 %x3, ptr %v.5, align 8
  %v.6 = getelementptr i8, ptr %v.2, i64 24
  store i64 %x4, ptr %v.6, align 8
  %v.7 = getelementptr i8, ptr %v.2, i64 32
  store i64 %x5, ptr %v.7, align 8
  %v.8 = getelementptr i8, ptr %v.2, i64 40
  store i64 %x6, ptr %v.8, align 8
  %v.9 = getelementptr i8, ptr %v.2, i64 48
  store i64 %x7, ptr %v.9, align 8
  %v.10 = alloca [8 x i64], align 8
  %v.11 = extractelement <2 x i64> %v0, i32 0
  store i64 %v.11, ptr %v.10, align 8
  %v.13 = extractelement <2 x i64> %v1, i32 0
  %v.14 = getelementptr i8, ptr %v.10, i64 8
  store i64 %v.13, ptr %v.14, align 8
  %v.15 = extractelement <2 x i64> %v2, i32 0
  %v.16 = getelementptr i8, ptr %v.10, i64 16
  store i64 %v.15, ptr %v.16, align 8
  %v.17 = extractelement <2 x i64> %v3, i32 0
  %v.18 = getelementptr i8, ptr %v.10, i64 24
  store i64 %v.17, ptr %v.18, align 8
  %v.19 = extractelement <2 x i64> %v4, i32 0
  %v.20 = getelementptr i8, ptr %v.10, i64 32
  store i64 %v.19, ptr %v.20, align 8
  %v.21 = extractelement <2 x i64> %v5, i32 0
  %v.22 = getelementptr i8, ptr %v.10, i64 40
  store i64 %v.21, ptr %v.22, align 8
  %v.23 = extractelement <2 x i64> %v6, i32 0
  %v.24 = getelementptr i8, ptr %v.10, i64 48
  store i64 %v.23, ptr %v.24, align 8
  %v.25 = extractelement <2 x i64> %v7, i32 0
  %v.26 = getelementptr i8, ptr %v.10, i64 56
  store i64 %v.25, ptr %v.26, align 8
  %v.29 = ashr i64 %stack.size, 3
  %v.30 = alloca [7 x i64], align 8
  store ptr %v.2, ptr %v.30, align 8
  %v.32 = getelementptr i8, ptr %v.30, i64 8
  store i64 7, ptr %v.32, align 8
  %v.33 = getelementptr i8, ptr %v.30, i64 16
  store ptr %v.10, ptr %v.33, align 8
  %v.34 = getelementptr i8, ptr %v.30, i64 24
  store i64 8, ptr %v.34, align 8
  %v.35 = getelementptr i8, ptr %v.30, i64 32
  store ptr %stack, ptr %v.35, align 8
  %v.36 = getelementptr i8, ptr %v.30, i64 40
  store i64 %v.29, ptr %v.36, align 8
  %v.37 = getelementptr i8, ptr %v.30, i64 48
  store i64 0, ptr %v.37, align 8
  %v.38 = call i64 @forklift_list_words(ptr %v.1)
  %v.39 = alloca i64, i64 %v.38, align 16
  %v.40 = call ptr @forklift_list_of_arguments(ptr %v.39, ptr %v.1, i64 0, ptr %v.30)
  %v.41 = call i32 @vprintf(ptr %v.1, ptr %v.40)
  %v.42 = sext i32 %v.41 to i64
  ret i64 %v.42
}

; Function Attrs: nobuiltin
declare i32 @vprintf(ptr, ptr) #1

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare i64 @llvm.umin.i64(i64, i64) #3

attributes #0 = { nounwind }
attributes #1 = { nobuiltin }
attributes #2 = { alwaysinline nounwind }
attributes #3 = { nocallback nofree nosync nounwind speculatable willreturn memory(none) }

!forklift = !{!0}

!0 = !{i64 1, !"arm", i1 false, !"", !""}
