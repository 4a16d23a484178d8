data {
  int N;
  int J;
  array[N] int group;
  vector[N] x;
  vector[N] y;
}
transformed data {
  matrix[N, 1] design = to_matrix(x);
}
parameters {
  real mu;
  real<lower=0> tau;
  vector[J] eta;
  real slope;
  real<lower=0> sigma;
}
model {
  vector[J] level = mu + tau * eta;
  mu ~ normal(0, 5);
  tau ~ normal(0, 2);
  eta ~ std_normal();
  slope ~ normal(0, 5);
  sigma ~ normal(0, 2);
  y ~ normal_id_glm(design, level[group], [slope]', sigma);
}
