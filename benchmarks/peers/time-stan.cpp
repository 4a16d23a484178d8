// Linked to a Stan model in place of CmdStan's main: prints the CPU seconds that a gradient takes.
#include <stan/io/json/json_data.hpp>
#include <stan/math/rev/functor/gradient.hpp>
#include <stan/model/model_base.hpp>
#include <ctime>
#include <fstream>
#include <iostream>

stan::model::model_base& new_model(stan::io::var_context&, unsigned int, std::ostream*);

int main(int, char** arguments) {
  std::ifstream file(arguments[1]);
  stan::json::json_data data(file);
  auto& model = new_model(data, 1, &std::cerr);
  Eigen::VectorXd point = Eigen::VectorXd::Constant(model.num_params_r(), 0.1), gradient;
  auto density = [&](auto& x) {
    return model.log_prob_propto_jacobian(const_cast<Eigen::Matrix<stan::math::var, -1, 1>&>(x), nullptr);
  };
  double best = 1e9, value;
  for (int round = 0; round < 50; round++) {
    auto start = std::clock();
    for (int call = 0; call < 200; call++) stan::math::gradient(density, point, value, gradient);
    best = std::min(best, double(std::clock() - start) / CLOCKS_PER_SEC / 200);
  }
  std::cout << best << std::endl;
}
