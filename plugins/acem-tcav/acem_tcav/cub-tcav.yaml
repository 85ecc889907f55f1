# A CEM on those of CUB's concepts that the black box is sensitive to.
#   acem run cub-tcav dataset.path=FOLDER
dataset: {use: cub}
segmenter: {use: slic}
filters: [{use: tcav}, {use: outliers}]
head: {use: cem}
tracking: {experiment: cub}
