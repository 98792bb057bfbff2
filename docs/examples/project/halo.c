// Each rank relaxes its own rows of a plate, and swaps its outermost rows with its neighbours at every step.
#include "relax.h"
#include <inttypes.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { ROWS = 500, N = 1000, STEPS = 100 };
// Rows 0 and ROWS + 1 are the halo.
static double plates[2][ROWS + 2][N];

int main(int argc, char **argv) {
  int rank, ranks;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  int above = rank > 0 ? rank - 1 : MPI_PROC_NULL, below = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;

  for (int i = 1; i <= ROWS; i++)
    for (int j = 0; j < N; j++) plates[0][i][j] = 1.0 / (rank * ROWS + i + j);
  for (int step = 0; step < STEPS; step++) {
    double(*a)[N] = plates[step % 2];
    MPI_Sendrecv(a[1], N, MPI_DOUBLE, above, 0, a[ROWS + 1], N, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(a[ROWS], N, MPI_DOUBLE, below, 1, a[0], N, MPI_DOUBLE, above, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    relax(ROWS + 2, N, plates[1 - step % 2], a);
  }

  uint64_t hash = 0, bits, all;
  for (int i = 1; i <= ROWS; i++)
    for (int j = 0; j < N; j++) {
      memcpy(&bits, &plates[STEPS % 2][i][j], sizeof bits);
      hash = hash * 1099511628211u + bits;
    }
  MPI_Reduce(&hash, &all, 1, MPI_UINT64_T, MPI_BXOR, 0, MPI_COMM_WORLD);
  if (rank == 0) printf("hash %016" PRIx64 "\n", all);
  MPI_Finalize();
}
