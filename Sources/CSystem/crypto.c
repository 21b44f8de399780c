// A fresh EVP_MAC context looks its digest up by name, and a reused one keeps its last key.
#define OPENSSL_SUPPRESS_DEPRECATED
#include "dyad_crypto.h"

#include <openssl/bn.h>
#include <openssl/hmac.h>

int dyad_hmac(const EVP_MD *sha256, const unsigned char *key, size_t key_size, const unsigned char *first,
              size_t first_size, const unsigned char *second, size_t second_size, unsigned char output[32]) {
    HMAC_CTX *context = HMAC_CTX_new();
    int succeeded = context && HMAC_Init_ex(context, key, (int)key_size, sha256, NULL) &&
                    (first_size == 0 || HMAC_Update(context, first, first_size)) &&
                    (second_size == 0 || HMAC_Update(context, second, second_size)) && HMAC_Final(context, output, NULL);
    HMAC_CTX_free(context);
    return succeeded;
}

int dyad_montgomery_form(const unsigned char edwards[32], unsigned char u[32]) {
    BN_CTX *scratch = BN_CTX_new();
    if (!scratch) return 0;
    BN_CTX_start(scratch);
    BIGNUM *p = BN_CTX_get(scratch), *y = BN_CTX_get(scratch), *below = BN_CTX_get(scratch), *result = BN_CTX_get(scratch);
    int succeeded = result && BN_set_bit(p, 255) && BN_sub_word(p, 19) && BN_lebin2bn(edwards, 32, y) &&
                    (!BN_is_bit_set(y, 255) || BN_clear_bit(y, 255)) &&  // That bit is the sign of x.
                    BN_mod_sub(below, BN_value_one(), y, p, scratch) && BN_mod_inverse(result, below, p, scratch) &&
                    BN_add_word(y, 1) && BN_mod_mul(result, result, y, p, scratch) && BN_bn2lebinpad(result, u, 32) == 32;
    BN_CTX_end(scratch);
    BN_CTX_free(scratch);
    return succeeded;
}
