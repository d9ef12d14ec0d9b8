; ModuleID = 'v.s'
source_filename = "v.s"
target datalayout = "e-p:64:64-i64:64-i128:128-n32:64-S128"

@".LC0: %d %.1f %s" = private unnamed_addr constant [12 x i8] c"%d %.1f %s\0A\00", align 8
@".LC1: a" = private unnamed_addr constant [2 x i8] c"a\00", align 8
@".LC2: b" = private unnamed_addr constant [2 x i8] c"b\00", align 8
@stdout = external global [0 x i8]

; Function Attrs: noinline nounwind null_pointer_is_valid
define internal void @say(ptr %x0, i64 %x1, i64 %x2, i64 %x3, i64 %x4, i64 %x5, i64 %x6, i64 %x7, <2 x i64> %v0, <2 x i64> %v1, <2 x i64> %v2, <2 x i64> %v3, <2 x i64> %v4, <2 x i64> %v5, <2 x i64> %v6, <2 x i64> %v7, ptr %stack, i64 %stack.size) #0 {
entry:
  %hidden.sroa.0 = alloca ptr, align 8
  %0 = add i64 %stack.size, 304
  %frame = alloca i8, i64 %0, align 16
  %arguments = getelementptr i8, ptr %frame, i64 304
  store volatile ptr %frame, ptr %hidden.sroa.0, align 8
  fence syncscope("singlethread") seq_cst
  call void @llvm.memcpy.p0.p0.i64(ptr align 16 %arguments, ptr align 1 %stack, i64 %stack.size, i1 false)
  %1 = getelementptr i8, ptr %frame, i64 248
  store i64 %x1, ptr %1, align 1
  %2 = getelementptr i8, ptr %frame, i64 256
  store i64 %x2, ptr %2, align 1
  %3 = getelementptr i8, ptr %frame, i64 264
  store i64 %x3, ptr %3, align 1
  %4 = getelementptr i8, ptr %frame, i64 272
  store i64 %x4, ptr %4, align 1
  %5 = getelementptr i8, ptr %frame, i64 280
  store i64 %x5, ptr %5, align 1
  %6 = getelementptr i8, ptr %frame, i64 288
  store i64 %x6, ptr %6, align 1
  %7 = getelementptr i8, ptr %frame, i64 296
  store i64 %x7, ptr %7, align 1
  %8 = getelementptr i8, ptr %frame, i64 112
  store <2 x i64> %v0, ptr %8, align 1
  %9 = getelementptr i8, ptr %frame, i64 128
  store <2 x i64> %v1, ptr %9, align 1
  %10 = getelementptr i8, ptr %frame, i64 144
  store <2 x i64> %v2, ptr %10, align 1
  %11 = getelementptr i8, ptr %frame, i64 160
  store <2 x i64> %v3, ptr %11, align 1
  %12 = getelementptr i8, ptr %frame, i64 176
  store <2 x i64> %v4, ptr %12, align 1
  %13 = getelementptr i8, ptr %frame, i64 192
  store <2 x i64> %v5, ptr %13, align 1
  %14 = getelementptr i8, ptr %frame, i64 208
  store <2 x i64> %v6, ptr %14, align 1
  %15 = getelementptr i8, ptr %frame, i64 224
  store <2 x i64> %v7, ptr %15, align 1
  %16 = getelementptr i8, ptr %frame, i64 80
  store ptr %arguments, ptr %16, align 1
  %17 = getelementptr i8, ptr %frame, i64 88
  store ptr %arguments, ptr %17, align 1
  %18 = getelementptr i8, ptr %frame, i64 240
  %19 = getelementptr i8, ptr %frame, i64 96
  store ptr %18, ptr %19, align 1
  %20 = getelementptr i8, ptr %frame, i64 104
  store i32 -56, ptr %20, align 1
  %21 = getelementptr i8, ptr %frame, i64 108
  store i32 -128, ptr %21, align 1
  %22 = load <2 x i64>, ptr %16, align 1
  %23 = load <2 x i64>, ptr %19, align 1
  %24 = getelementptr i8, ptr %frame, i64 48
  %25 = getelementptr i8, ptr %frame, i64 64
  store <2 x i64> %22, ptr %24, align 1
  store <2 x i64> %23, ptr %25, align 1
  %26 = getelementptr i8, ptr %frame, i64 16
  %27 = getelementptr i8, ptr %frame, i64 32
  store <2 x i64> %22, ptr %26, align 1
  store <2 x i64> %23, ptr %27, align 1
  %28 = load ptr, ptr @stdout, align 1
  %29 = call i64 @forklift_list_words(ptr %x0) #8
  %30 = alloca i64, i64 %29, align 16
  %31 = call ptr @forklift_list_of_list(ptr nonnull %30, ptr %x0, i64 0, ptr %26) #8
  %32 = call i32 @vfprintf(ptr %28, ptr %x0, ptr %31) #8
  ret void
}

; Function Attrs: nounwind null_pointer_is_valid
define signext i32 @main(i32 %x0, ptr %x1, ptr %x2) #1 align 4 {
entry:
  %0 = alloca [7 x i64], align 8
  %1 = alloca [8 x i64], align 8
  %2 = alloca [7 x i64], align 8
  %frame = alloca [16 x i8], align 16
  call void @llvm.memset.p0.i64(ptr noundef nonnull align 16 dereferenceable(16) %frame, i8 0, i64 16, i1 false)
  %3 = zext i32 %x0 to i64
  %4 = getelementptr inbounds i8, ptr %frame, i64 8
  store ptr @".LC0: %d %.1f %s", ptr %4, align 1
  %5 = getelementptr i8, ptr %frame, i64 -16
  %savedstack = call ptr @llvm.stacksave.p0()
  call void @llvm.lifetime.start.p0(i64 56, ptr nonnull %0)
  call void @llvm.lifetime.start.p0(i64 64, ptr nonnull %1)
  call void @llvm.lifetime.start.p0(i64 56, ptr nonnull %2)
  store i64 %3, ptr %0, align 8
  %6 = getelementptr inbounds i8, ptr %0, i64 8
  store ptr @".LC1: a", ptr %6, align 8
  %7 = getelementptr inbounds i8, ptr %0, i64 16
  store i64 0, ptr %7, align 8
  %8 = getelementptr inbounds i8, ptr %0, i64 24
  store i64 0, ptr %8, align 8
  %9 = getelementptr inbounds i8, ptr %0, i64 32
  store i64 0, ptr %9, align 8
  %10 = getelementptr inbounds i8, ptr %0, i64 40
  store i64 0, ptr %10, align 8
  %11 = getelementptr inbounds i8, ptr %0, i64 48
  store i64 0, ptr %11, align 8
  store i64 4612811918334230528, ptr %1, align 8
  %12 = getelementptr inbounds i8, ptr %1, i64 8
  store i64 0, ptr %12, align 8
  %13 = getelementptr inbounds i8, ptr %1, i64 16
  store i64 0, ptr %13, align 8
  %14 = getelementptr inbounds i8, ptr %1, i64 24
  store i64 0, ptr %14, align 8
  %15 = getelementptr inbounds i8, ptr %1, i64 32
  store i64 0, ptr %15, align 8
  %16 = getelementptr inbounds i8, ptr %1, i64 40
  store i64 0, ptr %16, align 8
  %17 = getelementptr inbounds i8, ptr %1, i64 48
  store i64 0, ptr %17, align 8
  %18 = getelementptr inbounds i8, ptr %1, i64 56
  store i64 0, ptr %18, align 8
  store ptr %0, ptr %2, align 8
  %19 = getelementptr inbounds i8, ptr %2, i64 8
  store i64 7, ptr %19, align 8
  %20 = getelementptr inbounds i8, ptr %2, i64 16
  store ptr %1, ptr %20, align 8
  %21 = getelementptr inbounds i8, ptr %2, i64 24
  store i64 8, ptr %21, align 8
  %22 = getelementptr inbounds i8, ptr %2, i64 32
  store ptr %5, ptr %22, align 8
  %23 = getelementptr inbounds i8, ptr %2, i64 40
  store i64 0, ptr %23, align 8
  %24 = getelementptr inbounds i8, ptr %2, i64 48
  store i64 0, ptr %24, align 8
  %25 = call i64 @forklift_list_words(ptr nonnull @".LC0: %d %.1f %s") #8
  %26 = alloca i64, i64 %25, align 16
  %27 = call ptr @forklift_list_of_arguments(ptr nonnull %26, ptr nonnull @".LC0: %d %.1f %s", i64 0, ptr nonnull %2) #8
  %28 = call i32 @vprintf(ptr nonnull @".LC0: %d %.1f %s", ptr %27) #8
  call void @llvm.lifetime.end.p0(i64 56, ptr nonnull %0)
  call void @llvm.lifetime.end.p0(i64 64, ptr nonnull %1)
  call void @llvm.lifetime.end.p0(i64 56, ptr nonnull %2)
  call void @llvm.stackrestore.p0(ptr %savedstack)
  %29 = load ptr, ptr %4, align 1
  call void @say(ptr %29, i64 2, i64 ptrtoint (ptr @".LC2: b" to i64), i64 0, i64 0, i64 0, i64 0, i64 0, <2 x i64> <i64 4615063718147915776, i64 0>, <2 x i64> zeroinitializer, <2 x i64> zeroinitializer, <2 x i64> zeroinitializer, <2 x i64> zeroinitializer, <2 x i64> zeroinitializer, <2 x i64> zeroinitializer, <2 x i64> zeroinitializer, ptr %5, i64 0)
  ret i32 0
}

; Function Attrs: nobuiltin
declare ptr @forklift_list_of_arguments(ptr, ptr, i64, ptr) #2

; Function Attrs: nobuiltin
declare ptr @forklift_list_of_list(ptr, ptr, i64, ptr) #2

; Function Attrs: nobuiltin
declare i64 @forklift_list_words(ptr) #2

; Function Attrs: nobuiltin
declare i32 @vfprintf(ptr, ptr, ptr) #2

; Function Attrs: nobuiltin
declare i32 @vprintf(ptr, ptr) #2

; Function Attrs: nocallback nofree nounwind willreturn memory(argmem: readwrite)
declare void @llvm.memcpy.p0.p0.i64(ptr noalias nocapture writeonly, ptr noalias nocapture readonly, i64, i1 immarg) #3

; Function Attrs: nocallback nofree nounwind willreturn memory(argmem: write)
declare void @llvm.memset.p0.i64(ptr nocapture writeonly, i8, i64, i1 immarg) #4

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare i64 @llvm.umax.i64(i64, i64) #5

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)
declare void @llvm.lifetime.start.p0(i64 immarg, ptr nocapture) #6

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)
declare void @llvm.lifetime.end.p0(i64 immarg, ptr nocapture) #6

; Function Attrs: nocallback nofree nosync nounwind willreturn
declare ptr @llvm.stacksave.p0() #7

; Function Attrs: nocallback nofree nosync nounwind willreturn
declare void @llvm.stackrestore.p0(ptr) #7

attributes #0 = { noinline nounwind null_pointer_is_valid "disable-tail-calls"="true" }
attributes #1 = { nounwind null_pointer_is_valid "disable-tail-calls"="true" }
attributes #2 = { nobuiltin }
attributes #3 = { nocallback nofree nounwind willreturn memory(argmem: readwrite) }
attributes #4 = { nocallback nofree nounwind willreturn memory(argmem: write) }
attributes #5 = { nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #6 = { nocallback nofree nosync nounwind willreturn memory(argmem: readwrite) }
attributes #7 = { nocallback nofree nosync nounwind willreturn }
attributes #8 = { nounwind }

!forklift = !{!0}

!0 = !{i64 4, !"arm", i1 false, !"", !"", !"aarch64-linux-gnu", i1 false, i1 false, !"{\22exports\22:{},\22imports\22:{},\22floats_in_integer_registers\22:false,\22keeps_going\22:false}", !"null"}
