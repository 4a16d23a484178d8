functions {
  vector process(matrix basis, matrix frequencies, real sd, real length, vector z) {
    vector[rows(z)] decay = exp(-0.25 * square(length * frequencies[:, 1]));
    return basis * (sd * sqrt(sqrt(2 * pi()) * length) * decay .* z);
  }
}
data {
  int N;
  vector[N] Y;
  int NBgp_1;
  matrix[N, NBgp_1] Xgp_1;
  matrix[NBgp_1, 1] slambda_1;
  int NBgp_sigma_1;
  matrix[N, NBgp_sigma_1] Xgp_sigma_1;
  matrix[NBgp_sigma_1, 1] slambda_sigma_1;
}
parameters {
  real Intercept, Intercept_sigma;
  real<lower=0> sdgp_1, lscale_1, sdgp_sigma_1, lscale_sigma_1;
  vector[NBgp_1] zgp_1;
  vector[NBgp_sigma_1] zgp_sigma_1;
}
model {
  vector[N] means = process(Xgp_1, slambda_1, sdgp_1, lscale_1, zgp_1);
  vector[N] noises = process(Xgp_sigma_1, slambda_sigma_1, sdgp_sigma_1, lscale_sigma_1, zgp_sigma_1);
  Intercept ~ student_t(3, -13, 36);
  Intercept_sigma ~ student_t(3, 0, 10);
  [sdgp_1, sdgp_sigma_1] ~ student_t(3, 0, 36);
  [lscale_1, lscale_sigma_1] ~ inv_gamma(1.124909, 0.0177);
  zgp_1 ~ std_normal();
  zgp_sigma_1 ~ std_normal();
  Y ~ normal(Intercept + means, exp(Intercept_sigma + noises));
}
