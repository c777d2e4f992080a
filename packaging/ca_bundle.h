// Goes into the url.c of the tarball's libcurl, to find the trusted authorities wherever the distribution keeps them.

#include <unistd.h>

static inline const char* system_ca_bundle(void) {
  static const char* const paths[] = {
      "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu, Arch, Gentoo, NixOS
      "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora, RHEL, Amazon Linux
      "/etc/ssl/ca-bundle.pem",                             // SUSE
      "/etc/ssl/cert.pem",
  };
  for (size_t i = 0; i < sizeof paths / sizeof *paths; ++i)
    if (access(paths[i], R_OK) == 0) return paths[i];
  return NULL;
}

#define CURL_CA_BUNDLE system_ca_bundle()
