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
  vector[J] level_z;
  vector[J] slope_z;
}
transformed parameters {
  vector[J] level = mu[1] + tau[1] * level_z;
  vector[J] slope = mu[2] + tau[2] * slope_z;
}
model {
  mu ~ normal(0, 10);
  tau ~ std_normal();
  sigma ~ std_normal();
  level_z ~ std_normal();
  slope_z ~ std_normal();
  log_radon ~ normal(level[county_idx] + slope[county_idx] .* floor_measure, sigma);
}
