void library_function(void) {}
