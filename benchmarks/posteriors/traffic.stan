data {
  int N;
  int N_edges;
  array[N_edges] int node1;
  array[N_edges] int node2;
  array[N] int y;
  vector[N] E;
}
transformed data {
  vector[N] log_exposure = log(E);
}
parameters {
  real base;
  vector<lower=0>[2] tau;
  vector[N] smooth;
  vector[N] own;
}
model {
  base ~ normal(0, 10);
  tau ~ std_normal();
  smooth[node2] ~ normal(smooth[node1], 1);
  sum(smooth) ~ normal(0, 0.001 * N);
  own ~ std_normal();
  y ~ poisson_log(log_exposure + base + tau[1] * smooth + tau[2] * own);
}
