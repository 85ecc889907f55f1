# The paper's method on CUB. Its variants are the rows of tables 3 and 4.
#   acem run paper-cub dataset.path=FOLDER
#   acem compare paper-cub dataset.path=FOLDER --seeds 3
# With a GPU, the paper's own settings are space.use=googlenet space.readout=crop encoder.frozen=false.
dataset: {use: cub}
segmenter: {use: slic, n_segments: [15, 50, 80], size: 112, iterations: 10}
space:
  {use: timm, model: inception_v3.tv_in1k, layer: Mixed_6c, readout: crop, patch_size: 75, normalise: false}
clusterer: {use: kmeans, k: 25}
filters: [{use: outliers}]
concepts: {count: 112, labelling: own_class}
encoder: {use: timm, model: resnet34.tv_in1k}
head: {use: cem, concept_weight: 5}
blackbox: &blackbox {use: blackbox, bottleneck: 1792}
training: {epochs: 60, learning_rate: 0.001}
tracking: {experiment: paper-cub}
variants:
  Black box: {head: *blackbox}
  CEM: {concepts.source: annotated}
  CBM: {concepts.source: annotated, head: {use: cbm, activation: logit, concept_weight: 5}}
  Hybrid-CBM: {concepts.source: annotated, head: {use: hybrid, activation: logit, concept_weight: 5}}
  ACEM (PT): {}
