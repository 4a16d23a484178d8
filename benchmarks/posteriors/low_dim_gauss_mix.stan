data {
  int N;
  vector[N] y;
}
parameters {
  ordered[2] mu;
  vector<lower=0>[2] sigma;
  real<lower=0, upper=1> theta;
}
model {
  mu ~ normal(0, 2);
  sigma ~ normal(0, 2);
  theta ~ beta(5, 5);
  for (x in y) {
    target += log_mix(theta, normal_lpdf(x | mu[1], sigma[1]), normal_lpdf(x | mu[2], sigma[2]));
  }
}
