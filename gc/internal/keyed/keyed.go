// Package keyed has a set of items that carry their own key. A Go map keeps a second string header for each key, and takes about
// 35 bytes an item. This takes about 16, and gives memory back as it empties.
package keyed

import "hash/maphash"

const fewestSlots = 4

// Set is a hash table with linear probing. It is not safe for concurrent use. An item's key must not change while it is in the set.
type Set[K comparable, T any] struct {
	keyOf func(*T) K
	seed  maphash.Seed
	// These two have a slot each, and a length that is a power of two. The hashes spare a search and a resize the reading of items.
	items  []*T
	hashes []uint32
	count  int
}

// New returns an empty Set.
func New[K comparable, T any](keyOf func(*T) K) *Set[K, T] {
	s := &Set[K, T]{keyOf: keyOf, seed: maphash.MakeSeed()}
	s.resize(fewestSlots)
	return s
}

// Len is the number of items.
func (s *Set[K, T]) Len() int { return s.count }

// Get returns nil if there is no item with that key.
func (s *Set[K, T]) Get(key K) *T {
	slot, _ := s.find(key)
	return s.items[slot]
}

// Put replaces the item with the same key, if there is one.
func (s *Set[K, T]) Put(item *T) {
	slot, hash := s.find(s.keyOf(item))
	if s.items[slot] == nil {
		s.count++
	}
	if s.items[slot], s.hashes[slot] = item, hash; s.count*8 > len(s.items)*7 {
		s.resize(2 * len(s.items))
	}
}

// Delete does nothing if there is no item with that key.
func (s *Set[K, T]) Delete(key K) {
	hole, _ := s.find(key)
	if s.items[hole] == nil {
		return
	}
	// A search ends at an empty slot, so each later item whose search passes the hole moves into it.
	for slot := s.wrap(hole + 1); s.items[slot] != nil; slot = s.wrap(slot + 1) {
		if s.wrap(slot-s.hashes[slot]) >= s.wrap(slot-hole) {
			s.items[hole], s.hashes[hole], hole = s.items[slot], s.hashes[slot], slot
		}
	}
	s.items[hole] = nil
	if s.count--; s.count*8 < len(s.items) && len(s.items) > fewestSlots {
		s.resize(len(s.items) / 2)
	}
}

// All returns the items in a new slice, in no order.
func (s *Set[K, T]) All() []*T {
	all := make([]*T, 0, s.count)
	for _, item := range s.items {
		if item != nil {
			all = append(all, item)
		}
	}
	return all
}

func (s *Set[K, T]) wrap(slot uint32) uint32 { return slot & uint32(len(s.items)-1) }

// find returns the key's slot, or else the empty one in which it would go.
func (s *Set[K, T]) find(key K) (slot, hash uint32) {
	hash = uint32(maphash.Comparable(s.seed, key))
	slot = s.wrap(hash)
	for s.items[slot] != nil && (s.hashes[slot] != hash || s.keyOf(s.items[slot]) != key) {
		slot = s.wrap(slot + 1)
	}
	return slot, hash
}

func (s *Set[K, T]) resize(slots int) {
	items, hashes := s.items, s.hashes
	s.items, s.hashes = make([]*T, slots), make([]uint32, slots)
	for i, item := range items {
		if item == nil {
			continue
		}
		slot := s.wrap(hashes[i])
		for s.items[slot] != nil {
			slot = s.wrap(slot + 1)
		}
		s.items[slot], s.hashes[slot] = item, hashes[i]
	}
}
