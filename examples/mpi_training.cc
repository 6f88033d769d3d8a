// Data-parallel training. Link tarn::mpi, and start it with: mpirun -np 2 mpi_training

#include <tarn/runtime/mpi.h>
#include <tarn/tarn.h>

#include "stripes.h"

using namespace tarn;

int main() {
  const Symbol image = input("image", {"batch", 1, 16, 16});
  const Symbol h = relu(nn::conv(image, "conv", {.channels = 16, .kernel = {5, 5}}));
  const Model model({image}, {nn::dense(flatten(global_pool(h, PoolType::avg)), "logits", 4)});

  nn::Trainer trainer(model, nn::cross_entropy, nn::Adam{.learning_rate = 1e-2},
                      {.group = mpi::world()});  // the one line that is new
  nn::fit(trainer, stripes(512, 4), {.epochs = 3, .batch_size = 32});

  return trainer.evaluate(stripes(256, 4, /*seed=*/1)).accuracy > 0.9 ? 0 : 1;
}
