# Bird species in CUB-200-2011, on a frozen DINOv2.
#   acem run cub dataset.path=FOLDER
dataset: {use: cub}
concepts: {count: 112}
tracking: {experiment: cub}
