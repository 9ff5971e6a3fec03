package capture

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/archive/mask"
	"github.com/ttlgc/ttlgc/gc/internal/witness"
	"github.com/ttlgc/ttlgc/informers"
)

// secrets are those of one run. It is safe for concurrent use.
type secrets struct {
	mu sync.Mutex
	// ofOwners knows those of the members' owners, whose UIDs are in read. A part is masked with them.
	ofOwners *mask.Masker
	read     map[types.UID]bool
	// ofMembers knows those that were masked in the parts, since the record can no longer learn them from there.
	ofMembers *mask.Masker
}

func newSecrets(options mask.Options) *secrets {
	return &secrets{ofOwners: mask.New(options), ofMembers: mask.New(options), read: map[types.UID]bool{}}
}

// share teaches a part's masker what is secret in its owners, which it reads once for the run, and the run what is in the part.
func (s *secrets) share(part *mask.Masker, owners []witness.Reference, read func(witness.Reference) (informers.Raw, error)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, owner := range owners {
		if s.read[owner.UID] {
			continue
		}
		raw, err := read(owner)
		if err != nil {
			return err
		}
		if raw.Data != nil {
			obj, err := raw.Whole()
			if err != nil {
				return err
			}
			s.ofOwners.Learn(obj.Object)
		}
		s.read[owner.UID] = true
	}
	s.ofMembers.LearnFrom(part)
	part.LearnFrom(s.ofOwners)
	return nil
}

// learn takes what a record's masker knows, for the parts of a member whose owners are not known.
func (s *secrets) learn(record *mask.Masker) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ofOwners.LearnFrom(record)
}

// teach gives a record's masker what was secret in the parts.
func (s *secrets) teach(record *mask.Masker) {
	s.mu.Lock()
	defer s.mu.Unlock()
	record.LearnFrom(s.ofMembers)
}

// secretsOf expects the lock.
func (c *Capturer) secretsOf(r *run) *secrets {
	if r.secrets == nil {
		r.secrets = newSecrets(c.Contents.Mask)
	}
	return r.secrets
}
