# Instructions that the C files here do not compile to. Each is a seed for `forklift dataset`, and none is ever run as a program.
        .macro  places before, after
        .irp    place, 8(%rax), "8(%rax,%rbx,4)", 4096(%rip)
        \before \place\after
        .endr
        .endm

# The x87.
        .irp    name, flds, fldl, fldt, filds, fildl, fildll, fsts, fstl, fstps, fstpl, fstpt, fists, fistl, fistps, fistpl, fistpll, fisttps, fisttpl, fisttpll
        places  \name
        .endr
        .irp    name, add, sub, subr, mul, div, divr, com, comp
        places  f\name\()s
        places  f\name\()l
        fi\name\()s 8(%rax)
        fi\name\()l 8(%rax)
        .endr
        .irp    i, 0, 1, 2, 3, 4, 5, 6, 7
        .irp    name, fadd, fsub, fsubr, fmul, fdiv, fdivr, fcmovb, fcmovnb, fcmove, fcmovne, fcmovbe, fcmovnbe, fcmovu, fcmovnu
        \name   %st(\i), %st
        .endr
        .irp    name, fadd, fsub, fsubr, fmul, fdiv, fdivr, faddp, fsubp, fsubrp, fmulp, fdivp, fdivrp
        \name   %st, %st(\i)
        .endr
        .irp    name, fld, fst, fstp, fxch, fcomi, fcomip, fucomi, fucomip, fucom, fucomp, ffreep
        \name   %st(\i)
        .endr
        .endr
        .irp    name, fldz, fld1, fldpi, fldl2e, fldln2, fldl2t, fldlg2, fchs, fabs, fsqrt, frndint, ftst, fxam, fucompp, fcompp, fwait, emms
        \name
        .endr

# MMX.
        .irp    name, movq, paddb, paddw, paddd, paddq, psubb, psubw, psubd, psubq, paddsb, paddsw, paddusb, paddusw, psubsb, psubsw, psubusb, psubusw, pand, pandn, por, pxor, pcmpeqb, pcmpeqw, pcmpeqd, pcmpgtb, pcmpgtw, pcmpgtd, pmullw, pmulhw, pmulhuw, pmuludq, pmaddwd, packsswb, packssdw, packuswb, punpcklbw, punpcklwd, punpckldq, punpckhbw, punpckhwd, punpckhdq, psllw, pslld, psllq, psrlw, psrld, psrlq, psraw, psrad, pavgb, pavgw, pmaxsw, pmaxub, pminsw, pminub, psadbw, pshufb, pabsw
        \name   %mm1, %mm2
        \name   8(%rax), %mm2
        .endr
        .irp    name, psllw, pslld, psllq, psrlw, psrld, psrlq, psraw, psrad
        \name   $3, %mm2
        .endr
        places  movq, ", %mm1"
        places  "movq %mm1,"
        places  movd, ", %mm1"
        places  "movd %mm1,"
        movd    %eax, %mm1
        movd    %mm1, %eax
        movq    %rax, %mm1
        movq    %mm1, %rax
        movq2dq %mm1, %xmm2
        movdq2q %xmm1, %mm2
        pmovmskb %mm1, %eax
        pshufw  $27, %mm1, %mm2
        pextrw  $1, %mm1, %eax
        pinsrw  $1, %eax, %mm1
        cvtpi2ps %mm1, %xmm2
        cvtps2pi %xmm1, %mm2

# Ciphers, hashes and checksums.
        .irp    name, aesenc, aesenclast, aesdec, aesdeclast, pmulhrsw
        \name   %xmm1, %xmm2
        places  \name, ", %xmm2"
        v\name  %xmm1, %xmm2, %xmm3
        v\name  8(%rax), %xmm2, %xmm3
        v\name  %ymm1, %ymm2, %ymm3
        .endr
        .irp    name, aesimc, vaesimc, sha1nexte, sha1msg1, sha1msg2, sha256msg1, sha256msg2, sha256rnds2, rcpps, rcpss, rsqrtps, rsqrtss, vrcpps, vrsqrtps, vcvtph2ps
        \name   %xmm1, %xmm2
        \name   8(%rax), %xmm2
        .endr
        .irp    k, 0, 1, 16, 17
        pclmulqdq $\k, %xmm1, %xmm2
        pclmulqdq $\k, 8(%rax), %xmm2
        vpclmulqdq $\k, %xmm1, %xmm2, %xmm3
        vpclmulqdq $\k, 8(%rax), %xmm2, %xmm3
        .endr
        .irp    k, 0, 1, 2, 3
        sha1rnds4 $\k, %xmm1, %xmm2
        .endr
        aeskeygenassist $1, %xmm1, %xmm2
        vaeskeygenassist $1, %xmm1, %xmm2
        crc32b  %cl, %edx
        crc32w  %cx, %edx
        crc32l  %ecx, %edx
        crc32q  %rcx, %rdx
        places  crc32b, ", %edx"
        places  crc32w, ", %edx"
        places  crc32l, ", %edx"
        places  crc32q, ", %rdx"

# The rest of SSE and AVX2.
        .irp    k, 0, 1, 2, 3, 4
        vcvtps2ph $\k, %xmm1, %xmm2
        vcvtps2ph $\k, %ymm1, %xmm2
        vcvtps2ph $\k, %xmm1, 8(%rax)
        mpsadbw $\k, %xmm1, %xmm2
        .endr
        vcvtph2ps %xmm1, %ymm2
        vrcpps  %ymm1, %ymm2
        vrsqrtps %ymm1, %ymm2
        vrcpss  %xmm1, %xmm2, %xmm3
        vrsqrtss %xmm1, %xmm2, %xmm3
        dpps    $113, %xmm1, %xmm2
        dppd    $49, %xmm1, %xmm2
        vdpps   $113, %xmm1, %xmm2, %xmm3
        vdpps   $113, %ymm1, %ymm2, %ymm3
        maskmovdqu %xmm1, %xmm2
        .irp    k, 0, 1, 2, 4, 6, 8, 12, 13, 16, 18, 20, 24, 26, 52, 58, 64, 68
        .irp    name, pcmpistri, pcmpistrm, pcmpestri, pcmpestrm
        \name   $\k, %xmm1, %xmm2
        .endr
        pcmpistri $\k, 8(%rsi), %xmm2
        .endr
        .irp    name, vpgatherdd, vgatherdps, vpgatherqd, vgatherqps, vpgatherdq, vgatherdpd, vpgatherqq, vgatherqpd
        \name   %xmm1, 8(%rax,%xmm2,4), %xmm3
        .endr
        vpgatherdd %ymm1, 8(%rax,%ymm2,4), %ymm3
        vgatherdps %ymm1, 8(%rax,%ymm2,4), %ymm3
        vpgatherdq %ymm1, 8(%rax,%xmm2,8), %ymm3
        vgatherdpd %ymm1, 8(%rax,%xmm2,8), %ymm3
        vpgatherqq %ymm1, 8(%rax,%ymm2,8), %ymm3
        vgatherqpd %ymm1, 8(%rax,%ymm2,8), %ymm3
        vpgatherqd %xmm1, 8(%rax,%ymm2,4), %xmm3

# Integers.
        .irp    name, pdep, pext
        \name   %eax, %ecx, %edx
        \name   %rax, %rcx, %rdx
        \name   8(%rax), %rcx, %rdx
        .endr
        .irp    name, adcx, adox
        \name   %ecx, %edx
        \name   %rcx, %rdx
        places  \name, ", %rdx"
        .endr
        .irp    register, %dl, %dx, %edx, %rdx
        .irp    name, rcl, rcr
        \name   \register
        \name   $3, \register
        \name   %cl, \register
        .endr
        .endr
        .irp    register, %dx, %edx, %rdx
        .irp    name, bt, bts, btr, btc, "lock bts", "lock btr", "lock btc"
        \name   \register, 8(%rax)
        .endr
        .endr
        places  "lock cmpxchg16b"
        lock cmpxchg8b 8(%rsi)
        std
        sahf
