# Your own photos, a folder a class.
#   acem run photos dataset.path=FOLDER
dataset: {use: folder}
tracking: {experiment: photos}
