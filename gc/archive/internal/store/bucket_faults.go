package store

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strings"

	"github.com/minio/minio-go/v7"
)

const (
	errUnreachable cause = "the store cannot be reached: see to the endpoint, DNS and any network policy"
	errCertificate cause = "the store's certificate is not trusted: name its CA with the URL's option ca"
	errNotAStore   cause = "the reply is not a store's, and may be a proxy's page: see to the endpoint, and to what stands before it"
	errNoBucket    cause = "the bucket does not exist: create it, or correct the URL"
	errRegion      cause = "the bucket is in another region: give the URL its region, and an endpoint there if it has one"
	errAddressing  cause = "the store takes only virtual-hosted requests: add addressing=virtual to the URL"
	errBadKeys     cause = "the store does not accept the credentials: correct or renew them"
	errClock       cause = "this machine's clock is too far from the store's: set it right"
	errAnonymous   cause = "no credentials were found, and the store refuses requests without any: give it keys or a role"
	errKMS         cause = "the KMS key cannot be used: see that it is enabled, and grant kms:GenerateDataKey and kms:Decrypt on it"
	errMayNotWrite cause = "the store refuses to write: grant s3:PutObject, and if its policy demands encryption, " +
		"give the URL the option sse or kms-key that it asks for"
	errMayNotRead cause = "the store refuses to read: grant s3:GetObject"
	errMayNotList cause = "the store refuses to list: grant s3:ListBucket"
	errBusy       cause = "the store is overloaded or has a fault of its own"
)

var (
	// aboutKMS finds an action such as kms:Decrypt, or a key's ARN.
	aboutKMS  = regexp.MustCompile(`\bkms:`)
	aboutLock = regexp.MustCompile(`(?i)object lock|worm protected|retention period|legal hold`)
)

// replyOf is zero unless the store answered with an error.
func replyOf(err error) minio.ErrorResponse {
	reply, _ := errors.AsType[minio.ErrorResponse](err)
	return reply
}

func statusOf(err error) int { return replyOf(err).StatusCode }

// isMissing is false for a bucket or a KMS key that is missing, which is a fault.
func isMissing(err error) bool {
	return statusOf(err) == http.StatusNotFound && causeOfReply(replyOf(err)) == ""
}

// IsNoBucket recognises the error of a bucket that does not exist.
func IsNoBucket(err error) bool { return replyOf(err).Code == minio.NoSuchBucket }

// explain puts its cause before an error of minio-go. A bare refusal gets the one that is given, which names the right in question.
func (b *bucket) explain(err error, refusal cause) error {
	if _, explained := errors.AsType[cause](err); err == nil || explained {
		return err
	}
	reply := replyOf(err)
	found := causeOfReply(reply)
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, noConnection := errors.AsType[*net.OpError](err)
	switch {
	case reply.Code == "InvalidObjectState":
		return fmt.Errorf("%w (%w)", ErrFrozen, err)
	case found != "":
	case reply.StatusCode == http.StatusForbidden && b.credentials.anonymous.Load():
		found = errAnonymous
	case reply.StatusCode == http.StatusForbidden:
		found = refusal
	case badCertificate:
		found = errCertificate
	case noConnection:
		found = errUnreachable
	default:
		return err
	}
	return found.with(err)
}

// causeOfReply is empty if the reply says nothing that is known here.
func causeOfReply(reply minio.ErrorResponse) cause {
	switch reply.Code {
	case minio.NoSuchBucket:
		return errNoBucket
	case "InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken", "InvalidSecurity":
		return errBadKeys
	case "RequestTimeTooSkewed":
		return errClock
	case "PermanentRedirect", "AuthorizationHeaderMalformed", "InvalidRegion", "IllegalLocationConstraintException":
		return errRegion
	case "PathStyleDomainForbidden", "PathStyleRequestNotAllowed", "SecondLevelDomainForbidden", "VirtualHostDomainRequired":
		return errAddressing
	case "QuotaExceeded", "XMinioAdminBucketQuotaExceeded":
		return ErrFull
	}
	switch status := reply.StatusCode; {
	case strings.HasPrefix(reply.Code, "KMS.") || aboutKMS.MatchString(reply.Code+" "+reply.Message):
		return errKMS
	case status == http.StatusInsufficientStorage:
		return ErrFull
	case status/100 == 3 && reply.Region != "":
		return errRegion
	case status/100 == 3 || status == http.StatusProxyAuthRequired:
		return errNotAStore
	case status == http.StatusTooManyRequests || status/100 == 5 && status != http.StatusNotImplemented:
		return errBusy
	}
	return ""
}
