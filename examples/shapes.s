	.arch armv8-a
	.file	"shapes.c"
	.text
	.align	2
	.global	largest
	.type	largest, %function
largest:
	mov	x3, x0
	ldr	w0, [x0]
	mov	x2, 0
.L2:
	add	x2, x2, 1
	cmp	w1, w2
	bgt	.L3
	ret
.L3:
	ldr	w4, [x3, x2, lsl 2]
	cmp	w0, w4
	csel	w0, w0, w4, ge
	b	.L2
	.size	largest, .-largest
	.align	2
	.global	scale
	.type	scale, %function
scale:
	mov	x2, 0
.L5:
	cmp	w1, w2
	bgt	.L6
	ret
.L6:
	ldr	d1, [x0, x2, lsl 3]
	fmul	d1, d1, d0
	str	d1, [x0, x2, lsl 3]
	add	x2, x2, 1
	b	.L5
	.size	scale, .-scale
	.ident	"GCC: (Debian 12.2.0-14) 12.2.0"
	.section	.note.GNU-stack,"",@progbits
