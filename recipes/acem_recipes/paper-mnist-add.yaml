# The paper's method on MNIST-ADD. Its variants are the rows of table 1.
#   acem run paper-mnist-add [dataset.path=FOLDER]
#   acem compare paper-mnist-add [dataset.path=FOLDER] --seeds 3
# For the paper's own network, add space.use=googlenet space.readout=crop.
dataset: {use: mnist_add, train_pairs: 5000, val_pairs: 500, test_pairs: 2000}
images: {size: [28, 56]}
# Coarser than ACE's, which would cut a digit into strokes.
segmenter: {use: slic, n_segments: [2, 4, 8], compactness: 200, size: null, iterations: 10}
space:
  {use: timm, model: inception_v3.tv_in1k, layer: Mixed_6c, readout: crop, patch_size: 75, normalise: false}
clusterer: {use: kmeans, k: 8}
filters: [{use: outliers, min_members: 20}]
concepts: {count: 12, labelling: own_class}
encoder: {use: cnn, channels: [16, 16, 16, 16], flatten: 128, shift: 1}
head: {use: cem, hidden: [128, 128]}
blackbox: &blackbox {use: blackbox, bottleneck: 192, hidden: [128, 128]}
training: {epochs: 8, batch_size: 64, learning_rate: 0.004, balance: false}
tracking: {experiment: paper-mnist-add}
variants:
  Black box: {head: *blackbox}
  CEM: {concepts.source: annotated}
  CBM: {concepts.source: annotated, head: &cbm {use: cbm, hidden: [128, 128]}}
  Hybrid-CBM: {concepts.source: annotated, head: &hybrid {use: hybrid, hidden: [128, 128]}}
  ACEM (PT): {}
  ACE-CBM (PT): {head: *cbm}
  ACE-Hybrid-CBM (PT): {head: *hybrid}
  ACEM (BB): {space: &own {use: blackbox, readout: crop}}
  ACE-CBM (BB): {space: *own, head: *cbm}
  ACE-Hybrid-CBM (BB): {space: *own, head: *hybrid}
