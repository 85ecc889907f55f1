# Bird species in CUB-200-2011, on a frozen DINOv2.
#   acem run cub dataset.path=FOLDER
dataset: {use: cub, val: 0.1}
# Birds are small in these photos. At 224 pixels a run takes half as long.
images: {size: 308}
head: {use: grounded, per_class: 5, shared: 0.55}
# For head.use=cem, which overfits 27 images a class within a few epochs at the default rate.
training: {epochs: 40, learning_rate: 0.0003}
tracking: {experiment: cub}
