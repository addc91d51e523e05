# Run by rank_scorers.py: Rscript rank_scorers.R FOLDER. Needs GSVA 1.46.
suppressMessages(library(GSVA))
setwd(commandArgs(trailingOnly = TRUE)[1])

members <- as.matrix(read.table("members.txt"))
genes <- paste0("g", seq_len(ncol(members)))
sets <- apply(members, 1, function(set) genes[set == 1], simplify = FALSE)
names(sets) <- seq_along(sets)

score <- function(input, output, ...) {
  values <- matrix(readBin(input, "double", file.size(input) / 8), length(genes), dimnames = list(genes, NULL))
  writeBin(as.vector(suppressWarnings(gsva(values, sets, verbose = FALSE, ...))), paste0(output, ".out"))
}

score("means", "gaussian")
score("means", "none", kcdf = "none")
score("means", "tau", tau = 0.5)
score("means", "largest", mx.diff = FALSE)
score("means", "absolute", abs.ranking = TRUE)
score("counts", "poisson", kcdf = "Poisson")
score("counts", "gaussian_counts")
score("logs", "gaussian_logs")
score("signed", "gaussian_signed")
score("means", "ssgsea", method = "ssgsea")
score("signed", "ssgsea_raw", method = "ssgsea", tau = 1, ssgsea.norm = FALSE)
