data {
  int T;
  vector[T] y;
  real sigma1;
}
parameters {
  real mu;
  real<lower=0> alpha0;
  simplex[3] shares;
}
model {
  vector[T] shocks = alpha0 + shares[1] * square(y - mu);
  vector[T] variances;
  variances[1] = square(sigma1);
  for (t in 1:T - 1) {
    variances[t + 1] = shocks[t] + shares[2] * variances[t];
  }
  y ~ normal(mu, sqrt(variances));
}
generated quantities {
  real alpha1 = shares[1];
  real beta1 = shares[2];
}
