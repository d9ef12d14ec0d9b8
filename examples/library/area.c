struct pallet { float width, depth; };

float area(struct pallet pallet) { return pallet.width * pallet.depth; }
