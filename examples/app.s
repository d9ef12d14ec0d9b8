// AArch64. Prints a line for each crate in a table, then their mean weight.

        .text

// long gcd(long a, long b)
        .type   gcd, %function
gcd:    cbz     x1, 1f
        sdiv    x2, x0, x1
        msub    x2, x2, x1, x0
        mov     x0, x1
        mov     x1, x2
        b       gcd
1:      ret

// long stackings(long n): the ways to stack n crates, which is n factorial.
        .type   stackings, %function
stackings:
        cmp     x0, #1
        b.le    1f
        stp     x19, x30, [sp, #-16]!
        mov     x19, x0
        sub     x0, x0, #1
        bl      stackings
        mul     x0, x0, x19
        ldp     x19, x30, [sp], #16
        ret
1:      mov     x0, #1
        ret

// void describe(const struct crate *crate)
        .type   describe, %function
describe:
        stp     x19, x30, [sp, #-16]!
        mov     x19, x0
        ldr     x0, [x19, #8]
        mov     x1, #360
        bl      gcd
        mov     x3, x0
        ldp     x1, x2, [x19]
        adrp    x0, row
        add     x0, x0, :lo12:row
        ldp     x19, x30, [sp], #16
        b       printf

        .globl  main
        .type   main, %function
main:   stp     x29, x30, [sp, #-48]!
        stp     x19, x20, [sp, #16]
        str     x21, [sp, #32]
        adrp    x19, crates
        add     x19, x19, :lo12:crates
        mov     x20, #0                 // crates seen
        mov     x21, #0                 // their weight
1:      add     x0, x19, x20, lsl #4
        ldr     x1, [x0, #8]
        add     x21, x21, x1
        bl      describe
        add     x20, x20, #1
        cmp     x20, #4
        b.ne    1b

        mov     x0, x20
        bl      stackings
        mov     x1, x0
        scvtf   d0, x21
        scvtf   d1, x20
        fdiv    d0, d0, d1
        adrp    x0, summary
        add     x0, x0, :lo12:summary
        bl      printf
        mov     w0, #0
        ldp     x19, x20, [sp, #16]
        ldr     x21, [sp, #32]
        ldp     x29, x30, [sp], #48
        ret

        .section .rodata
row:    .asciz  "%-7s %4ld kg, in sacks of %ld\n"
summary:
        .asciz  "%ld ways to stack them, %.2f kg on average\n"
bolts:  .asciz  "bolts"
flour:  .asciz  "flour"
tiles:  .asciz  "tiles"
apples: .asciz  "apples"

        .data
        .balign 8
crates: .quad   bolts, 84
        .quad   flour, 1000
        .quad   tiles, 675
        .quad   apples, 48
