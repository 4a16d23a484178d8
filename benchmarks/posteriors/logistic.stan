data {
  int N;
  int D;
  matrix[N, D] X;
  array[N] int y;
}
parameters {
  vector[D] beta;
}
model {
  beta ~ normal(0, 2.5);
  y ~ bernoulli_logit_glm(X, 0, beta);
}
