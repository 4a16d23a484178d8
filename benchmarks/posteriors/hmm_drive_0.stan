data {
  int N;
  row_vector[N] u;
  row_vector[N] v;
  array[2] vector[2] alpha;
}
parameters {
  simplex[2] theta1;
  simplex[2] theta2;
  positive_ordered[2] phi;
  positive_ordered[2] lambda;
}
model {
  matrix[2, N] emissions = rep_matrix(log(phi .* lambda), N) - phi * u - lambda * v;
  theta1 ~ dirichlet(alpha[1]);
  theta2 ~ dirichlet(alpha[2]);
  phi ~ normal([0, 3], 1);
  lambda ~ normal([0, 3], 1);
  target += hmm_marginal(emissions, [theta1', theta2'], [0.5, 0.5]');
}
