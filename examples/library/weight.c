int total_weight(const int *weights, int count) {
  int total = 0;
  for (int i = 0; i < count; i++) total += weights[i];
  return total;
}
