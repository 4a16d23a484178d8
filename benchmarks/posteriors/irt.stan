data {
  int I;
  int J;
  array[I, J] int y;
}
parameters {
  real mu;
  vector<lower=0>[2] tau;
  vector[J] ability;
  vector<lower=0>[I] sharpness;
  vector[I] hardness;
}
model {
  mu ~ normal(0, 5);
  tau ~ normal(0, 2);
  ability ~ std_normal();
  sharpness ~ lognormal(0, tau[1]);
  hardness ~ normal(mu, tau[2]);
  for (item in 1:I) {
    y[item] ~ bernoulli_logit(sharpness[item] * (ability - hardness[item]));
  }
}
