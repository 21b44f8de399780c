import Basics
import CSystem

/// A throw-away key and certificate, made without the openssl program.
final class TestCertificate {
    private struct OpenSSLFailed: Error {}

    /// OpenSSL's X509 and EVP_PKEY.
    let certificate = X509_new()
    private(set) var key: OpaquePointer?

    /// Without an issuer it is a self-signed authority. `names` are like `DNS:relay.test` or `IP:127.0.0.1`.
    init(names: [String] = [], issuer: TestCertificate? = nil, isExpired: Bool = false) throws {
        let generator = EVP_PKEY_CTX_new_from_name(nil, "EC", nil)
        defer { EVP_PKEY_CTX_free(generator) }
        try check(EVP_PKEY_keygen_init(generator))
        try check(EVP_PKEY_CTX_set_group_name(generator, "P-256"))
        try check(EVP_PKEY_generate(generator, &key))

        let (subject, serial) = (X509_get_subject_name(certificate), UInt64.random(in: 1..<1 << 62))
        try check(X509_set_version(certificate, Int(X509_VERSION_3)))
        try check(ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial))
        try check(X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC, "test \(serial)", -1, -1, 0))
        try check(X509_set_issuer_name(certificate, X509_get_subject_name((issuer ?? self).certificate)))
        X509_gmtime_adj(X509_getm_notBefore(certificate), -7200)
        X509_gmtime_adj(X509_getm_notAfter(certificate), isExpired ? -3600 : 86400)
        try check(X509_set_pubkey(certificate, key))
        if issuer == nil { try addExtension("basicConstraints", "critical,CA:TRUE") }
        if !names.isEmpty { try addExtension("subjectAltName", names.joined(separator: ",")) }
        try check(X509_sign(certificate, (issuer ?? self).key, EVP_sha256()))
    }

    deinit {
        X509_free(certificate)
        EVP_PKEY_free(key)
    }

    var certificatePEM: String { text { PEM_write_bio_X509($0, certificate) } }

    /// Worked out from the key, where the code under test works from the certificate.
    var pin: Bytes {
        let encoded = bytes { i2d_PUBKEY_bio($0, key) }
        var digest = Bytes(repeating: 0, count: 32)
        SHA256(encoded, encoded.count, &digest)
        return digest
    }

    private func addExtension(_ name: String, _ value: String) throws {
        guard let item = X509V3_EXT_nconf(nil, nil, name, value) else { throw OpenSSLFailed() }
        defer { X509_EXTENSION_free(item) }
        try check(X509_add_ext(certificate, item, -1))
    }

    private func text(_ encode: (OpaquePointer?) -> Int32) -> String { String(decoding: bytes(encode), as: UTF8.self) }

    private func bytes(_ encode: (OpaquePointer?) -> Int32) -> Bytes {
        let sink = BIO_new(BIO_s_mem())
        defer { BIO_free(sink) }
        guard encode(sink) == 1 else { return [] }
        var bytes = Bytes(repeating: 0, count: BIO_ctrl_pending(sink))
        BIO_read(sink, &bytes, Int32(bytes.count))
        return bytes
    }

    private func check(_ result: Int32) throws {
        guard result > 0 else { throw OpenSSLFailed() }
    }
}
