// x86-64 with SSE2. Adds an amount to each pixel, up to 255. With -D DARKEN it subtracts, down to 0.

#ifdef DARKEN
#define ADJUST psubusb
#else
#define ADJUST paddusb
#endif

#define pixels %rdi
#define blocks %rsi
#define amount %edx

        .text
        .globl  brighten
brighten:
        movzbl  %dl, amount
        imul    $0x01010101, amount, amount
        movd    amount, %xmm1
        pshufd  $0, %xmm1, %xmm1        // the amount, in all 16 bytes
        test    blocks, blocks
        jz      2f
1:      movdqu  (pixels), %xmm0
        ADJUST  %xmm1, %xmm0
        movdqu  %xmm0, (pixels)
        add     $16, pixels
        dec     blocks
        jnz     1b
2:      ret

        .section .note.GNU-stack, "", @progbits
