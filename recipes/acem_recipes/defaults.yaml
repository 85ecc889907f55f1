# What every recipe starts from. A recipe needs only `dataset`.
segmenter: {use: grid}
space: {use: timm, normalise: true}
clusterer: {use: kmeans}
filters: [{use: outliers, min_members: 4, min_images: 0.25}]
concepts:
  aggregator: {use: kmeans, restarts: 4}
encoder: {use: timm}
head: {use: grounded}
blackbox: {use: blackbox}
