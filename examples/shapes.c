int largest(const int *values, int count) {
  int best = values[0];
  for (int i = 1; i < count; i++) if (values[i] > best) best = values[i];
  return best;
}
void scale(double *values, int count, double factor) {
  for (int i = 0; i < count; i++) values[i] *= factor;
}
