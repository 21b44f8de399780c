// Encrypts and decrypts 200 bytes with libsignal-protocol-c, and prints the processor's microseconds for each message.
// The library takes its primitives and its store from the caller. It gets OpenSSL with contexts that are reused, and memory.
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <signal/curve.h>
#include <signal/key_helper.h>
#include <signal/protocol.h>
#include <signal/ratchet.h>
#include <signal/session_cipher.h>
#include <signal/session_record.h>
#include <signal/signal_protocol.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(1)))

// The library has at most a few MACs under way at once.
static EVP_MAC_CTX *idle_macs[8];
static int idle_count;
static EVP_CIPHER_CTX *ciphers[2];

static int fill(uint8_t *data, size_t size, void *user) { return RAND_bytes(data, (int)size) == 1 ? 0 : -1; }

static int mac_start(void **mac, const uint8_t *key, size_t size, void *user) {
    *mac = idle_macs[--idle_count];
    return EVP_MAC_init(*mac, key, size, NULL) == 1 ? 0 : -1;
}

static int mac_add(void *mac, const uint8_t *data, size_t size, void *user) { return EVP_MAC_update(mac, data, size) - 1; }

static int mac_finish(void *mac, signal_buffer **output, void *user) {
    *output = signal_buffer_alloc(32);
    return EVP_MAC_final(mac, signal_buffer_data(*output), NULL, 32) - 1;
}

static void mac_end(void *mac, void *user) { idle_macs[idle_count++] = mac; }

static int cbc(int encrypts, signal_buffer **output, const uint8_t *key, const uint8_t *iv, const uint8_t *input, size_t size) {
    uint8_t result[512];
    int first, last;
    CHECK(size <= sizeof result - 16 && EVP_CipherInit_ex2(ciphers[encrypts], NULL, key, iv, encrypts, NULL) == 1);
    CHECK(EVP_CipherUpdate(ciphers[encrypts], result, &first, input, (int)size) == 1);
    CHECK(EVP_CipherFinal_ex(ciphers[encrypts], result + first, &last) == 1);
    *output = signal_buffer_create(result, first + last);
    return 0;
}

static int seal(signal_buffer **output, int cipher, const uint8_t *key, size_t key_size, const uint8_t *iv, size_t iv_size,
                const uint8_t *input, size_t size, void *user) {
    return cbc(1, output, key, iv, input, size);
}

static int unseal(signal_buffer **output, int cipher, const uint8_t *key, size_t key_size, const uint8_t *iv, size_t iv_size,
                  const uint8_t *input, size_t size, void *user) {
    return cbc(0, output, key, iv, input, size);
}

static int load(signal_buffer **record, signal_buffer **extra, const signal_protocol_address *address, void *stored) {
    *record = signal_buffer_copy(*(signal_buffer **)stored);
    return 1;
}

static int store(const signal_protocol_address *address, uint8_t *record, size_t size, uint8_t *extra, size_t extra_size,
                 void *stored) {
    signal_buffer_free(*(signal_buffer **)stored);
    *(signal_buffer **)stored = signal_buffer_create(record, size);
    return 0;
}

static int contains(const signal_protocol_address *address, void *stored) { return 1; }

static int trust(const signal_protocol_address *address, uint8_t *key, size_t size, void *user) { return 1; }

static void prepare_openssl(void) {
    OSSL_PARAM digest[] = {OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, "SHA256", 0), OSSL_PARAM_construct_end()};
    for (; idle_count < 8; idle_count++) {
        idle_macs[idle_count] = EVP_MAC_CTX_new(EVP_MAC_fetch(NULL, "HMAC", NULL));
        CHECK(EVP_MAC_CTX_set_params(idle_macs[idle_count], digest) == 1);
    }
    for (int encrypts = 0; encrypts < 2; encrypts++) {
        ciphers[encrypts] = EVP_CIPHER_CTX_new();
        CHECK(EVP_CipherInit_ex2(ciphers[encrypts], EVP_CIPHER_fetch(NULL, "AES-256-CBC", NULL), NULL, NULL, encrypts, NULL) == 1);
    }
}

static void connect_pair(signal_context *context, session_cipher *sides[2]) {
    static const signal_protocol_address address = {"peer", 4, 1};
    static signal_buffer *stored[2];
    ratchet_identity_key_pair *identities[2];
    ec_key_pair *bases[2];
    ec_public_key *names[2], *keys[2];
    session_record *records[2];
    for (int side = 0; side < 2; side++) {
        CHECK(signal_protocol_key_helper_generate_identity_key_pair(&identities[side], context) >= 0);
        CHECK(curve_generate_key_pair(context, &bases[side]) >= 0 && session_record_create(&records[side], NULL, context) >= 0);
        names[side] = ratchet_identity_key_pair_get_public(identities[side]);
        keys[side] = ec_key_pair_get_public(bases[side]);
    }
    alice_signal_protocol_parameters *alice;
    bob_signal_protocol_parameters *bob;
    CHECK(alice_signal_protocol_parameters_create(&alice, identities[0], bases[0], names[1], keys[1], NULL, keys[1]) >= 0);
    CHECK(bob_signal_protocol_parameters_create(&bob, identities[1], bases[1], NULL, bases[1], names[0], keys[0]) >= 0);
    CHECK(ratcheting_session_alice_initialize(session_record_get_state(records[0]), alice, context) >= 0);
    CHECK(ratcheting_session_bob_initialize(session_record_get_state(records[1]), bob, context) >= 0);
    for (int side = 0; side < 2; side++) {
        signal_protocol_store_context *stores;
        signal_protocol_session_store sessions = {.load_session_func = load, .store_session_func = store,
                                                  .contains_session_func = contains, .user_data = &stored[side]};
        signal_protocol_identity_key_store known = {.save_identity = trust, .is_trusted_identity = trust};
        CHECK(signal_protocol_store_context_create(&stores, context) >= 0);
        CHECK(signal_protocol_store_context_set_identity_key_store(stores, &known) >= 0);
        CHECK(signal_protocol_store_context_set_session_store(stores, &sessions) >= 0);
        CHECK(signal_protocol_session_store_session(stores, &address, records[side]) >= 0);
        CHECK(session_cipher_create(&sides[side], stores, &address, context) >= 0);
    }
}

int main(int count, char **arguments) {
    CHECK(count == 3);
    int takes_turns = strcmp(arguments[1], "ping-pong") == 0, total = atoi(arguments[2]);
    signal_crypto_provider provider = {.random_func = fill,
                                       .hmac_sha256_init_func = mac_start,
                                       .hmac_sha256_update_func = mac_add,
                                       .hmac_sha256_final_func = mac_finish,
                                       .hmac_sha256_cleanup_func = mac_end,
                                       .encrypt_func = seal,
                                       .decrypt_func = unseal};
    signal_context *context;
    session_cipher *sides[2];
    uint8_t text[200];
    prepare_openssl();
    CHECK(signal_context_create(&context, NULL) >= 0 && signal_context_set_crypto_provider(context, &provider) >= 0);
    connect_pair(context, sides);
    fill(text, sizeof text, NULL);

    clock_t start = clock();
    for (int number = 0; number < total; number++) {
        int from = takes_turns ? number % 2 : 0;
        ciphertext_message *sent;
        signal_message *received;
        signal_buffer *plaintext;
        CHECK(session_cipher_encrypt(sides[from], text, sizeof text, &sent) >= 0);
        signal_buffer *wire = ciphertext_message_get_serialized(sent);
        CHECK(signal_message_deserialize(&received, signal_buffer_data(wire), signal_buffer_len(wire), context) >= 0);
        CHECK(session_cipher_decrypt_signal_message(sides[1 - from], received, NULL, &plaintext) >= 0);
        CHECK(signal_buffer_len(plaintext) == sizeof text && memcmp(signal_buffer_data(plaintext), text, sizeof text) == 0);
        SIGNAL_UNREF(sent);
        SIGNAL_UNREF(received);
        signal_buffer_free(plaintext);
    }
    printf("%f\n", (double)(clock() - start) / CLOCKS_PER_SEC * 1e6 / total);
}
