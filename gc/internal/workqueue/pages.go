package workqueue

const pageSize = 1024 // items

// pages is a slice that grows and shrinks a page at a time. A plain one with a million items would be copied whole, under the
// user's lock. While Go's collector runs, it also makes a goroutine pay for so large an allocation, with tenths of a second.
type pages[T any] struct {
	all    [][]T
	length int
}

func (p *pages[T]) at(i int) *T { return &p.all[i/pageSize][i%pageSize] }

func (p *pages[T]) swap(i, j int) { *p.at(i), *p.at(j) = *p.at(j), *p.at(i) }

func (p *pages[T]) push(item T) {
	page := p.length / pageSize
	if page == len(p.all) { // The first page starts empty, since most backlogs are short.
		p.all = append(p.all, make([]T, 0, min(p.length, pageSize)))
	}
	p.all[page] = append(p.all[page], item)
	p.length++
}

// pop keeps the page that it empties, so that a push and a pop at its edge allocate nothing. It frees those beyond.
func (p *pages[T]) pop() T {
	p.length--
	item, page, last := *p.at(p.length), p.length/pageSize, p.length%pageSize
	clear(p.all[page][last:])
	clear(p.all[page+1:])
	p.all[page], p.all = p.all[page][:last], p.all[:page+1]
	return item
}
