; ModuleID = 'stacks.s'
source_filename = "stacks.s"
target datalayout = "e-p:64:64-i64:64-i128:128-n32:64-S128"

@"section 2 .bss" = internal global <{ [312 x i8] }> zeroinitializer, align 16
@"section 3 .rodata.str1.8" = internal constant <{ [5 x i8] }> <{ [5 x i8] c"back\00" }>, align 16
@"stacks.s:134: returned from a call that never returns" = private unnamed_addr constant [54 x i8] c"stacks.s:134: returned from a call that never returns\0A"
@"stacks.s:17: returned from a call that never returns" = private unnamed_addr constant [53 x i8] c"stacks.s:17: returned from a call that never returns\0A"

@back = internal alias [312 x i8], ptr @"section 2 .bss"
@".LC0: back" = private alias [5 x i8], ptr @"section 3 .rodata.str1.8"

; Function Attrs: nounwind null_pointer_is_valid
define internal ptr @leave(i32 %x0) #0 {
entry:
  call void @forklift_libc_siglongjmp(ptr nonnull @back, i32 signext %x0) #4
  %0 = call i64 @write(i32 signext 2, ptr nonnull @"stacks.s:17: returned from a call that never returns", i64 53) #5
  call void @abort() #4
  unreachable
}

; Function Attrs: nounwind null_pointer_is_valid
define internal ptr @stars(i64 %x0) #0 {
entry:
  %top = call ptr @forklift_stack_top() #4
  %outer.top = load volatile ptr, ptr %top, align 8
  %0 = call align 16 ptr @llvm.ptrmask.p0.i64(ptr %outer.top, i64 -16)
  %1 = ptrtoint ptr %0 to i64
  store volatile i64 %1, ptr %top, align 8
  %2 = getelementptr i8, ptr %0, i64 -32
  %3 = ptrtoint ptr %2 to i64
  store volatile i64 %3, ptr %top, align 8
  %4 = and i64 %x0, -16
  %5 = add i64 %4, 16
  %6 = sub i64 %3, %5
  store volatile i64 %6, ptr %top, align 8
  %7 = inttoptr i64 %6 to ptr
  %8 = call ptr @memset(ptr %7, i32 signext 42, i64 %x0) #4
  %9 = add i64 %6, %x0
  %10 = inttoptr i64 %9 to ptr
  store volatile i8 0, ptr %10, align 1
  %11 = call i32 @puts(ptr %7) #4
  %12 = sext i32 %11 to i64
  store volatile i64 %3, ptr %top, align 8
  store volatile i64 %1, ptr %top, align 8
  store volatile ptr %outer.top, ptr %top, align 8
  %13 = inttoptr i64 %12 to ptr
  ret ptr %13
}

; Function Attrs: nounwind null_pointer_is_valid
define internal i32 @lifted.main() #0 {
entry:
  %landing.63 = alloca [512 x i8], align 16
  %top = call ptr @forklift_stack_top() #4
  %outer.top = load volatile ptr, ptr %top, align 8
  %frame1 = alloca [112 x i8], align 16
  %0 = getelementptr inbounds i8, ptr %frame1, i64 48
  %1 = call i32 @forklift_libc_pthread_attr_init(ptr %0) #4
  %2 = call i32 @forklift_libc_pthread_attr_setstacksize(ptr %0, i64 200000) #4
  %3 = getelementptr inbounds i8, ptr %frame1, i64 40
  %4 = call i32 @pthread_create(ptr %3, ptr %0, ptr nonnull @"stars entry", ptr nonnull inttoptr (i64 3 to ptr)) #4
  %5 = load volatile i64, ptr %3, align 1
  %6 = call i32 @pthread_join(i64 %5, ptr null) #4
  %7 = call ptr @forklift_libc_signal(i32 signext 10, ptr nonnull @"leave entry") #4
  %8 = getelementptr inbounds i8, ptr %frame1, i64 32
  store volatile i32 0, ptr %8, align 1
  %9 = ptrtoint ptr %frame1 to i64
  br label %.L6

.L6:                                              ; preds = %.L9, %entry
  %sp.ptr.0 = phi i64 [ %9, %entry ], [ %45, %.L9 ]
  %10 = load volatile i32, ptr %8, align 1
  %11 = icmp slt i32 %10, 2
  br i1 %11, label %.L10, label %block.58

block.58:                                         ; preds = %.L6
  %12 = call i32 @forklift_libc_vfork() #4
  %13 = icmp eq i32 %12, 0
  br i1 %13, label %.L13, label %block.67

block.67:                                         ; preds = %block.58
  %14 = getelementptr inbounds i8, ptr %frame1, i64 36
  %15 = call i32 @wait(ptr %14) #4
  %16 = getelementptr inbounds i8, ptr %frame1, i64 37
  %17 = load volatile i8, ptr %16, align 1
  %18 = zext i8 %17 to i32
  ret i32 %18

.L10:                                             ; preds = %.L6
  store volatile ptr @back, ptr %landing.63, align 8
  store volatile ptr %landing.63, ptr @back, align 8
  store volatile i64 0, ptr getelementptr (i8, ptr @back, i64 8), align 8
  store volatile i64 0, ptr getelementptr (i8, ptr @back, i64 16), align 8
  store volatile i64 0, ptr getelementptr (i8, ptr @back, i64 24), align 8
  store volatile i64 0, ptr getelementptr (i8, ptr @back, i64 32), align 8
  store volatile i64 0, ptr getelementptr (i8, ptr @back, i64 40), align 8
  store volatile i64 0, ptr getelementptr (i8, ptr @back, i64 48), align 8
  store volatile i64 0, ptr getelementptr (i8, ptr @back, i64 56), align 8
  store volatile i64 0, ptr getelementptr (i8, ptr @back, i64 64), align 8
  store volatile i64 0, ptr getelementptr (i8, ptr @back, i64 72), align 8
  store volatile i64 0, ptr getelementptr (i8, ptr @back, i64 80), align 8
  store volatile i64 0, ptr getelementptr (i8, ptr @back, i64 88), align 8
  store volatile i64 %sp.ptr.0, ptr getelementptr (i8, ptr @back, i64 96), align 8
  store volatile i64 0, ptr getelementptr (i8, ptr @back, i64 104), align 8
  store volatile i64 0, ptr getelementptr (i8, ptr @back, i64 112), align 8
  store volatile i64 0, ptr getelementptr (i8, ptr @back, i64 120), align 8
  store volatile i64 0, ptr getelementptr (i8, ptr @back, i64 128), align 8
  store volatile i64 0, ptr getelementptr (i8, ptr @back, i64 136), align 8
  store volatile i64 0, ptr getelementptr (i8, ptr @back, i64 144), align 8
  store volatile i64 0, ptr getelementptr (i8, ptr @back, i64 152), align 8
  store volatile i64 0, ptr getelementptr (i8, ptr @back, i64 160), align 8
  %19 = getelementptr inbounds i8, ptr %landing.63, i64 16
  %20 = call i32 @__sigsetjmp(ptr %19, i32 signext 1) #6
  %21 = load volatile ptr, ptr %landing.63, align 8
  %22 = getelementptr i8, ptr %21, i64 8
  %23 = load volatile i64, ptr %22, align 8
  %24 = getelementptr i8, ptr %21, i64 16
  %25 = load volatile i64, ptr %24, align 8
  %26 = getelementptr i8, ptr %21, i64 24
  %27 = load volatile i64, ptr %26, align 8
  %28 = getelementptr i8, ptr %21, i64 32
  %29 = load volatile i64, ptr %28, align 8
  %30 = getelementptr i8, ptr %21, i64 40
  %31 = load volatile i64, ptr %30, align 8
  %32 = getelementptr i8, ptr %21, i64 48
  %33 = load volatile i64, ptr %32, align 8
  %34 = getelementptr i8, ptr %21, i64 56
  %35 = load volatile i64, ptr %34, align 8
  %36 = getelementptr i8, ptr %21, i64 64
  %37 = load volatile i64, ptr %36, align 8
  %38 = getelementptr i8, ptr %21, i64 72
  %39 = load volatile i64, ptr %38, align 8
  %40 = getelementptr i8, ptr %21, i64 80
  %41 = load volatile i64, ptr %40, align 8
  %42 = getelementptr i8, ptr %21, i64 88
  %43 = load volatile i64, ptr %42, align 8
  %44 = getelementptr i8, ptr %21, i64 96
  %45 = load volatile i64, ptr %44, align 8
  %46 = getelementptr i8, ptr %21, i64 104
  %47 = load volatile i64, ptr %46, align 8
  %48 = getelementptr i8, ptr %21, i64 112
  %49 = load volatile i64, ptr %48, align 8
  %50 = getelementptr i8, ptr %21, i64 120
  %51 = load volatile i64, ptr %50, align 8
  %52 = getelementptr i8, ptr %21, i64 128
  %53 = load volatile i64, ptr %52, align 8
  %54 = getelementptr i8, ptr %21, i64 136
  %55 = load volatile i64, ptr %54, align 8
  %56 = getelementptr i8, ptr %21, i64 144
  %57 = load volatile i64, ptr %56, align 8
  %58 = getelementptr i8, ptr %21, i64 152
  %59 = load volatile i64, ptr %58, align 8
  %60 = getelementptr i8, ptr %21, i64 160
  %61 = load volatile i64, ptr %60, align 8
  store volatile ptr %outer.top, ptr %top, align 8
  %62 = icmp eq i32 %20, 0
  br i1 %62, label %block.170, label %block.171

block.170:                                        ; preds = %.L10
  %63 = call i32 @raise(i32 signext 10) #4
  br label %.L9

block.171:                                        ; preds = %.L10
  %64 = call i32 @puts(ptr nonnull @".LC0: back") #4
  br label %.L9

.L9:                                              ; preds = %block.170, %block.171
  %65 = load volatile i32, ptr %8, align 1
  %66 = add i32 %65, 1
  store volatile i32 %66, ptr %8, align 1
  br label %.L6

.L13:                                             ; preds = %block.58
  call void @_exit(i32 signext 5) #4
  %67 = call i64 @write(i32 signext 2, ptr nonnull @"stacks.s:134: returned from a call that never returns", i64 54) #5
  call void @abort() #4
  unreachable
}

; Function Attrs: nounwind null_pointer_is_valid
define internal { i64, double } @"leave entry"(i64 %x0, i64 %x1, i64 %x2, i64 %x3, i64 %x4, i64 %x5, double %v0, double %v1, double %v2, double %v3, double %v4, double %v5, double %v6, double %v7) #0 {
entry:
  %0 = trunc i64 %x0 to i32
  %1 = call ptr @leave(i32 %0)
  %2 = ptrtoint ptr %1 to i64
  %3 = insertvalue { i64, double } poison, i64 %2, 0
  %4 = insertvalue { i64, double } %3, double 0.000000e+00, 1
  ret { i64, double } %4
}

; Function Attrs: nounwind null_pointer_is_valid
define internal { i64, double } @"stars entry"(i64 %x0, i64 %x1, i64 %x2, i64 %x3, i64 %x4, i64 %x5, double %v0, double %v1, double %v2, double %v3, double %v4, double %v5, double %v6, double %v7) #0 {
entry:
  %0 = call ptr @stars(i64 %x0)
  %1 = ptrtoint ptr %0 to i64
  %2 = insertvalue { i64, double } poison, i64 %1, 0
  %3 = insertvalue { i64, double } %2, double 0.000000e+00, 1
  ret { i64, double } %3
}

define signext i32 @main(i32 %p0, ptr %p1, ptr %p2) {
entry:
  %0 = call i32 @lifted.main()
  ret i32 %0
}

; Function Attrs: returns_twice
declare i32 @__sigsetjmp(ptr, i32 signext) #1

; Function Attrs: nobuiltin
declare void @_exit(i32 signext) #2

; Function Attrs: nobuiltin
declare void @abort() #2

; Function Attrs: nobuiltin
declare i32 @forklift_libc_pthread_attr_init(ptr) #2

; Function Attrs: nobuiltin
declare i32 @forklift_libc_pthread_attr_setstacksize(ptr, i64) #2

; Function Attrs: nobuiltin
declare void @forklift_libc_siglongjmp(ptr, i32 signext) #2

; Function Attrs: nobuiltin
declare ptr @forklift_libc_signal(i32 signext, ptr) #2

; Function Attrs: nobuiltin
declare i32 @forklift_libc_vfork() #2

; Function Attrs: nobuiltin
declare ptr @forklift_stack_top() #2

; Function Attrs: nobuiltin
declare ptr @memset(ptr, i32 signext, i64) #2

; Function Attrs: nobuiltin
declare i32 @pthread_create(ptr, ptr, ptr, ptr) #2

; Function Attrs: nobuiltin
declare i32 @pthread_join(i64, ptr) #2

; Function Attrs: nobuiltin
declare i32 @puts(ptr) #2

; Function Attrs: nobuiltin
declare i32 @raise(i32 signext) #2

; Function Attrs: nobuiltin
declare i32 @wait(ptr) #2

; Function Attrs: nobuiltin
declare i64 @write(i32 signext, ptr, i64) #2

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare ptr @llvm.ptrmask.p0.i64(ptr, i64) #3

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare i64 @llvm.umax.i64(i64, i64) #3

attributes #0 = { nounwind null_pointer_is_valid }
attributes #1 = { returns_twice }
attributes #2 = { nobuiltin }
attributes #3 = { nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #4 = { nounwind }
attributes #5 = { cold nounwind }
attributes #6 = { nounwind returns_twice }

!forklift = !{!0}

!0 = !{i64 1, !"arm", i1 false, !"", !"", !"aarch64-linux-gnu", i1 false, i1 false}
