# Prints the CPU seconds of one call. Arguments: a CSV file whose last column is y, and the call.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(RaSEn))
table <- as.matrix(read.csv(arguments[1], header = FALSE))
x <- unname(table[, -ncol(table)])
y <- table[, ncol(table)]
call <- function(B1, B2) eval(parse(text = arguments[2]))
seconds <- function(B1, B2) sum(system.time(suppressWarnings(call(B1, B2)))[c(1, 2)])
B1 <- as.integer(arguments[3])
B2 <- as.integer(arguments[4])
invisible(seconds(2, 10))  # loads packages and byte-compiles
cat(seconds(B1, B2), "\n")
