module paths

go 1.18
