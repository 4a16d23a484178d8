data {
  int N;
  int J;
  array[N] int county_idx;
  vector[N] floor_measure;
  vector[N] log_radon;
}
parameters {
  vector[2] mu;
  vector<lower=0>[2] tau;
  real<lower=0> sigma;
  vector<offset=mu[1], multiplier=tau[1]>[J] level;
  vector<offset=mu[2], multiplier=tau[2]>[J] slope;
}
model {
  mu ~ normal(0, 10);
  tau ~ std_normal();
  sigma ~ std_normal();
  level ~ normal(mu[1], tau[1]);
  slope ~ normal(mu[2], tau[2]);
  log_radon ~ normal(level[county_idx] + slope[county_idx] .* floor_measure, sigma);
}
