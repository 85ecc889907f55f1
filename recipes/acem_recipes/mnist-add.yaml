# The paper's MNIST-ADD task, with our best settings.
#   acem run mnist-add [dataset.path=FOLDER]
extends: quickstart
dataset: {use: mnist_add}
tracking: {experiment: mnist-add}
