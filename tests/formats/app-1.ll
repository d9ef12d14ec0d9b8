; ModuleID = 'app.s'
source_filename = "app.s"
target datalayout = "e-p:64:64-i64:64-i128:128-n32:64-S128"

@"section 1 .data" = internal global <{ i64, [8 x i8], i64, [8 x i8], i64, [8 x i8], i64, [8 x i8] }> <{ i64 ptrtoint (ptr @bolts to i64), [8 x i8] c"T\00\00\00\00\00\00\00", i64 ptrtoint (ptr @flour to i64), [8 x i8] c"\E8\03\00\00\00\00\00\00", i64 ptrtoint (ptr @tiles to i64), [8 x i8] c"\A3\02\00\00\00\00\00\00", i64 ptrtoint (ptr @apples to i64), [8 x i8] c"0\00\00\00\00\00\00\00" }>, align 16
@"section 3 .rodata" = internal constant <{ [31 x i8], [44 x i8], [6 x i8], [6 x i8], [6 x i8], [7 x i8] }> <{ [31 x i8] c"%-7s %4ld kg, in sacks of %ld\0A\00", [44 x i8] c"%ld ways to stack them, %.2f kg on average\0A\00", [6 x i8] c"bolts\00", [6 x i8] c"flour\00", [6 x i8] c"tiles\00", [7 x i8] c"apples\00" }>, align 16

@crates = internal alias [64 x i8], ptr @"section 1 .data"
@row = internal alias [31 x i8], ptr @"section 3 .rodata"
@summary = internal alias [44 x i8], getelementptr (i8, ptr @"section 3 .rodata", i64 31)
@bolts = internal alias [6 x i8], getelementptr (i8, ptr @"section 3 .rodata", i64 75)
@flour = internal alias [6 x i8], getelementptr (i8, ptr @"section 3 .rodata", i64 81)
@tiles = internal alias [6 x i8], getelementptr (i8, ptr @"section 3 .rodata", i64 87)
@apples = internal alias [7 x i8], getelementptr (i8, ptr @"section 3 .rodata", i64 93)

; Function Attrs: nounwind null_pointer_is_valid
define internal i64 @gcd(i64 %x0, i64 %x1) #0 {
entry:
  br label %at.gcd

at.gcd:                                           ; preds = %block.7, %entry
  %x0.i64.0 = phi i64 [ %x0, %entry ], [ %x1.i64.0, %block.7 ]
  %x1.i64.0 = phi i64 [ %x1, %entry ], [ %7, %block.7 ]
  %0 = icmp eq i64 %x1.i64.0, 0
  br i1 %0, label %line13.6, label %block.7

block.7:                                          ; preds = %at.gcd
  %1 = icmp eq i64 %x0.i64.0, -9223372036854775808
  %2 = icmp eq i64 %x1.i64.0, -1
  %3 = and i1 %1, %2
  %4 = select i1 %3, i64 1, i64 %x1.i64.0
  %5 = sdiv i64 %x0.i64.0, %4
  %6 = mul i64 %5, %x1.i64.0
  %7 = sub i64 %x0.i64.0, %6
  br label %at.gcd

line13.6:                                         ; preds = %at.gcd
  ret i64 %x0.i64.0
}

; Function Attrs: nounwind null_pointer_is_valid
define internal i64 @stackings(i64 %x0) #0 {
entry:
  %0 = icmp slt i64 %x0, 2
  br i1 %0, label %common.ret, label %block.15

common.ret:                                       ; preds = %entry, %block.15
  %common.ret.op = phi i64 [ %3, %block.15 ], [ 1, %entry ]
  ret i64 %common.ret.op

block.15:                                         ; preds = %entry
  %1 = add nsw i64 %x0, -1
  %2 = call i64 @stackings(i64 %1)
  %3 = mul i64 %2, %x0
  br label %common.ret
}

; Function Attrs: nounwind null_pointer_is_valid
define internal void @describe(ptr %x0) #0 {
entry:
  %0 = getelementptr i8, ptr %x0, i64 8
  %1 = load i64, ptr %0, align 1
  %2 = call i64 @gcd(i64 %1, i64 360)
  %3 = load ptr, ptr %x0, align 1
  %4 = load i64, ptr %0, align 1
  %5 = call i32 (ptr, ...) @printf(ptr nonnull @row, ptr %3, i64 %4, i64 %2) #2
  ret void
}

; Function Attrs: nounwind null_pointer_is_valid
define internal i32 @lifted.main() #0 {
entry:
  br label %line54.36

line54.36:                                        ; preds = %line54.36, %entry
  %x20.i64.0 = phi i64 [ 0, %entry ], [ %6, %line54.36 ]
  %x21.i64.0 = phi i64 [ 0, %entry ], [ %5, %line54.36 ]
  %0 = shl i64 %x20.i64.0, 4
  %1 = add i64 %0, ptrtoint (ptr @crates to i64)
  %2 = inttoptr i64 %1 to ptr
  %3 = getelementptr i8, ptr %2, i64 8
  %4 = load i64, ptr %3, align 1
  %5 = add i64 %x21.i64.0, %4
  call void @describe(ptr %2)
  %6 = add i64 %x20.i64.0, 1
  %.not = icmp eq i64 %6, 4
  br i1 %.not, label %block.29, label %line54.36

block.29:                                         ; preds = %line54.36
  %7 = call i64 @stackings(i64 %6)
  %8 = sitofp i64 %5 to double
  %9 = sitofp i64 %6 to double
  %10 = fdiv double %8, %9
  %11 = call i32 (ptr, ...) @printf(ptr nonnull @summary, i64 %7, double %10) #2
  ret i32 0
}

define signext i32 @main(i32 %p0, ptr %p1, ptr %p2) {
entry:
  %0 = call i32 @lifted.main()
  ret i32 %0
}

; Function Attrs: nobuiltin
declare i32 @printf(ptr, ...) #1

attributes #0 = { nounwind null_pointer_is_valid }
attributes #1 = { nobuiltin }
attributes #2 = { nounwind }

!forklift = !{!0}

!0 = !{i64 1, !"arm", i1 false, !"", !"", !"aarch64-linux-gnu", i1 false, i1 false}
