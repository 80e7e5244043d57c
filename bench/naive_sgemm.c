/* The textbook triple loop behind Fortran's interface: the baseline of blas.py. */
void sgemm_(const char *transpose_a, const char *transpose_b, const int *m, const int *n,
            const int *k, const float *alpha, const float *a, const int *lda, const float *b,
            const int *ldb, const float *beta, float *c, const int *ldc) {
    int a_row = *transpose_a == 'N' ? 1 : *lda, a_depth = *transpose_a == 'N' ? *lda : 1;
    int b_depth = *transpose_b == 'N' ? 1 : *ldb, b_col = *transpose_b == 'N' ? *ldb : 1;
    for (int j = 0; j < *n; j++) {
        for (int i = 0; i < *m; i++) {
            float sum = 0, *out = &c[i + j * *ldc];
            for (int l = 0; l < *k; l++)
                sum += a[i * a_row + l * a_depth] * b[l * b_depth + j * b_col];
            *out = *alpha * sum + (*beta ? *beta * *out : 0);
        }
    }
}
