# What every recipe starts from. A recipe needs only `dataset`.
segmenter: {use: slic}
space: {use: timm, normalise: true}
clusterer: {use: kmeans}
filters: [{use: outliers}]
concepts:
  aggregator: {use: kmeans, restarts: 4}
encoder: {use: timm}
head: {use: cem}
blackbox: {use: blackbox}
