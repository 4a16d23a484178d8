functions {
  vector slopes(real t, vector c, real k_a, real K_m, real V_m, real D, real V) {
    return (D * k_a * exp(-k_a * t) - V_m * c ./ (K_m + c)) / V;
  }
}
data {
  real t0, D, V;
  int N_t;
  array[N_t] real times;
  array[N_t] real C_hat;
}
parameters {
  real<lower=0> k_a, K_m, V_m, sigma;
}
model {
  array[N_t] vector[1] levels = ode_rk45_tol(slopes, [0]', t0, times, 1e-6, 1e-6, 10000, k_a, K_m, V_m, D, V);
  [k_a, K_m, V_m, sigma] ~ cauchy(0, 1);
  C_hat ~ lognormal(log(levels[:, 1]), sigma);
}
