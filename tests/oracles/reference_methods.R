# Called by reference_methods.py with a folder that holds its tables. Needs SingleR, scran and Seurat.
suppressPackageStartupMessages({
  library(SingleR)
  library(Seurat)
})
setwd(commandArgs(trailingOnly = TRUE)[1])
labels <- readLines("labels.txt")
values <- matrix(readBin("values.bin", "double", file.size("values.bin") / 8), ncol = length(labels))
dimnames(values) <- list(sprintf("g%d", seq_len(nrow(values))), sprintf("c%d", seq_along(labels)))
reference <- values[, c(TRUE, FALSE)]
query <- values[, c(FALSE, TRUE)]
labels <- as.integer(labels[c(TRUE, FALSE)])
names <- sprintf("t%02d", labels)
save <- function(name, x) write.table(matrix(sprintf("%.17g", x), NROW(x)), paste0(name, ".out"), quote = FALSE, row.names = FALSE, col.names = FALSE)
code <- function(x) as.integer(sub("t", "", x))

save_singler <- function(name, result) {
  save(paste0(name, "_labels"), code(result$labels))
  save(paste0(name, "_pruned"), as.integer(is.na(result$pruned.labels)))
}
for (rule in c("classic", "wilcox")) {
  result <- SingleR(query, reference, names, de.method = rule)
  save_singler(rule, result)
  save(paste0(rule, "_scores"), result$scores)
  save(paste0(rule, "_delta_next"), result$delta.next)
}

# Two references: the first 175 cells, and the others without type 0.
parts <- list(1:175, setdiff(176:350, which(labels == 0)))
result <- SingleR(query, lapply(parts, function(p) reference[, p]), lapply(parts, function(p) names[p]), de.method = "classic")
save_singler("two", result)
save("two_scores", t(apply(result$scores, 1, na.omit)))

# A bulk reference: each type's mean.
types <- sort(unique(names))
result <- SingleR(query, sapply(types, function(type) rowMeans(reference[, names == type])), types)
save_singler("bulk", result)

invisible(trace("NNHelper", quote(method <- "rann"), where = asNamespace("Seurat"), print = FALSE))
for (reduction in c("pcaproject", "cca")) {
  anchors <- FindTransferAnchors(CreateSeuratObject(reference), CreateSeuratObject(query), features = rownames(values),
                                 reduction = reduction, dims = 1:30, nn.method = "rann", verbose = FALSE)
  result <- TransferData(anchors, names, weight.reduction = reduction, dims = 1:30, verbose = FALSE)
  save(paste0(reduction, "_anchors"), anchors@anchors[, 1:2] - 1)
  save(paste0(reduction, "_labels"), code(result$predicted.id))
  save(paste0(reduction, "_confidence"), result$prediction.score.max)
}

counts <- matrix(scan("counts.txt", quiet = TRUE), ncol = ncol(values), dimnames = dimnames(values))
save("vst", FindVariableFeatures(counts, verbose = FALSE)$vst.variance.standardized)
