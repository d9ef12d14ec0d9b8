// A block is 16 pixels.
void brighten(unsigned char *pixels, unsigned long blocks, unsigned char amount);
