// AArch64 as a person writes it: macros, numeric labels, and no .type, .size or CFI.
.macro address register, symbol
    adrp \register, \symbol
    add \register, \register, :lo12:\symbol
.endm

.macro answer text
    address x0, 9f
    ret
    .pushsection .rodata
9:  .asciz "\text"
    .popsection
.endm

    .text
name_of:
    cmp w0, #2
    b.hi 3f
    adr x1, 4f
    ldrb w0, [x1, w0, uxtw]
    adr x1, 1f
    add x1, x1, w0, uxtw #2
    br x1
1:  answer one
2:  answer two
3:  answer many
4:  .byte (3b - 1b) / 4, 0, (2b - 1b) / 4
    .balign 4

    .globl main
main:
    stp x19, x30, [sp, #-16]!
    address x19, numbers
    mov x0, x19
    mov x1, #3
    mov x2, #4
    adr x3, compare
    bl qsort
    .rept 3
    ldr w0, [x19]
    bl name_of
    mov x2, x0
    ldr w1, [x19], #4
    adr x0, format
    bl printf
    .endr
    mov w0, #0
    ldp x19, x30, [sp], #16
    ret

compare:
    ldr w0, [x0]
    ldr w1, [x1]
    sub w0, w0, w1
    ret

format: .asciz "%d %s\n"

    .data
numbers: .word 5, 1, 2
