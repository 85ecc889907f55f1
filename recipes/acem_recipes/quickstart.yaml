# Learn to add two digits, and find the digits. Needs no download.
#   acem run quickstart
dataset: {use: digits_add}
images: {size: [28, 56]}
segmenter: {use: components}
space: {use: blackbox, normalise: true, position: 2}
clusterer: {use: kmeans, k: 12}
filters: [{use: outliers, min_members: 4}]
concepts: {images_per_class: 100}
encoder: {use: cnn}
blackbox: {use: blackbox, hidden: [128]}
training: {epochs: 5, batch_size: 64, learning_rate: 0.005, balance: false}
tracking: {experiment: quickstart}
