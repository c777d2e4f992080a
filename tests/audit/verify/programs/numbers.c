// The handwritten assembly of OpenSSL and GMP. Each argument names a workload. OpenSSL is called through its old
// interface, which spares the millions of instructions that loading its providers takes.

#define OPENSSL_SUPPRESS_DEPRECATED

#include <gmp.h>
#include <openssl/aes.h>
#include <openssl/bn.h>
#include <openssl/md5.h>
#include <openssl/objects.h>
#include <openssl/rsa.h>
#include <openssl/sha.h>
#include <openssl/whrlpool.h>
#include <stdlib.h>
#include <string.h>

static unsigned char message[700];
static unsigned char result[512];

static void require(int condition) {
  if (!condition) abort();
}

#define HASH(Context, Name)                                                              \
  {                                                                                      \
    Context context;                                                                     \
    require(Name##_Init(&context) && Name##_Update(&context, message, sizeof message) && \
            Name##_Final(result, &context));                                             \
  }

static void hashes(void) {
  HASH(MD5_CTX, MD5)
  HASH(SHA_CTX, SHA1)
  HASH(SHA256_CTX, SHA256)
  HASH(SHA512_CTX, SHA512)
  HASH(WHIRLPOOL_CTX, WHIRLPOOL)
}

static void cipher(void) {
  AES_KEY key;
  unsigned char vector[16] = {0};
  require(AES_set_encrypt_key(message, 128, &key) == 0);
  AES_encrypt(message, result, &key);
  AES_cbc_encrypt(message, result, 512, &key, vector, AES_ENCRYPT);
  require(AES_set_decrypt_key(message, 128, &key) == 0);
  AES_cbc_encrypt(message, result, 48, &key, vector, AES_DECRYPT);
}

static BIGNUM* odd_number(int bits) {
  BIGNUM* number = BN_new();
  require(BN_set_bit(number, bits - 1) && BN_add_word(number, 0x9e3779b97f4a7c15));
  return number;
}

static void raise_to_power(int bits) {
  BN_CTX* scratch = BN_CTX_new();
  BIGNUM* power = BN_new();
  BIGNUM* modulus = odd_number(bits);
  require(BN_mod_exp_mont(power, odd_number(bits - 9), BN_value_one(), modulus, scratch, NULL));
  require(BN_mod_exp_mont_consttime(power, power, odd_number(64), modulus, scratch, NULL));
}

static void power(void) { raise_to_power(512); }

// Each size has a routine of its own.
static void powers(void) {
  raise_to_power(320);
  raise_to_power(512);
  raise_to_power(768);
}

static BIGNUM* from_gmp(const mpz_t number) {
  unsigned char bytes[512];
  size_t count = 0;
  mpz_export(bytes, &count, 1, 1, 1, 0, number);
  return BN_bin2bn(bytes, (int)count, NULL);
}

// The primes are 2^(bits / 2) less each of the two distances.
static void sign(int bits, int p_distance, int q_distance) {
  mpz_t p, q, n, e, d, dp, dq, q_inverse;
  mpz_inits(p, q, n, e, d, dp, dq, q_inverse, NULL);
  mpz_setbit(n, bits / 2);
  mpz_set_ui(e, 65537);
  mpz_sub_ui(dp, n, p_distance + 1);
  mpz_sub_ui(dq, n, q_distance + 1);
  mpz_add_ui(p, dp, 1);
  mpz_add_ui(q, dq, 1);
  mpz_mul(n, p, q);
  mpz_mul(d, dp, dq);
  require(mpz_invert(d, e, d) && mpz_invert(dp, e, dp) && mpz_invert(dq, e, dq) && mpz_invert(q_inverse, q, p));

  RSA* key = RSA_new();
  require(RSA_set0_key(key, from_gmp(n), from_gmp(e), from_gmp(d)) && RSA_set0_factors(key, from_gmp(p), from_gmp(q)) &&
          RSA_set0_crt_params(key, from_gmp(dp), from_gmp(dq), from_gmp(q_inverse)));
  RSA_blinding_off(key);
  unsigned size = 0;
  require(RSA_sign(NID_sha1, message, SHA_DIGEST_LENGTH, result, &size, key));
  require(RSA_verify(NID_sha1, message, SHA_DIGEST_LENGTH, result, size, key) == 1);
}

static void rsa_512(void) { sign(512, 189, 357); }
static void rsa_1024(void) { sign(1024, 569, 629); }
static void rsa_2048(void) { sign(2048, 105, 179); }

static void gmp(void) {
  mpz_t left, right, product, rest;
  mpz_inits(left, right, product, rest, NULL);
  for (unsigned size = 30; size < 3000; size *= 3) {
    mpz_ui_pow_ui(left, 3, size + 11);
    mpz_fac_ui(right, size / 8 + 9);
    mpz_mul(product, left, right);
    mpz_tdiv_qr(product, rest, product, left);
    require(mpz_cmp(product, right) == 0 && mpz_sgn(rest) == 0);
    mpz_sqrt(rest, left);
    mpz_divexact_ui(product, left, 27);
    mpz_mul_2exp(product, product, 67);
    mpz_submul_ui(product, right, mpz_fdiv_ui(left, 1000003) + mpz_popcount(left) + mpz_hamdist(left, right));
    if (size > 500) continue;
    mpz_gcd(rest, left, right);
    mpz_set_ui(rest, 77);
    mpz_powm(product, right, rest, left);
    mpz_powm_sec(rest, right, rest, left);
    require(mpz_cmp(product, rest) == 0 && mpz_get_str((char*)result, 10, left) != NULL);
  }
}

int main(int count, char** arguments) {
  static const struct {
    const char* name;
    void (*run)(void);
  } workloads[] = {{"hashes", hashes},   {"cipher", cipher},     {"power", power},       {"powers", powers},
                   {"rsa_512", rsa_512}, {"rsa_1024", rsa_1024}, {"rsa_2048", rsa_2048}, {"gmp", gmp}};
  for (int i = 1; i < count; ++i) {
    size_t known = 0;
    while (strcmp(workloads[known].name, arguments[i]) != 0) require(++known < sizeof workloads / sizeof *workloads);
    workloads[known].run();
  }
  return 0;
}
