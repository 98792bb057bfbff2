// Sets each inner row of b to the mean of its neighbours in a.
void relax(long m, long n, double b[m][n], double a[m][n]);
