package verdict

import (
	"slices"
	"unique"

	"github.com/jobsweep/jobsweep/internal/text"
)

// nameList is a list of names, held once for all the Jobs that have it. The zero value is empty.
type nameList struct{ last unique.Handle[listedName] }

type listedName struct {
	name    text.Symbol
	earlier nameList
}

func (l nameList) with(name string) nameList {
	return nameList{unique.Make(listedName{text.Intern(name), l})}
}

func (l nameList) sorted() (names []text.Symbol) {
	for ; l != (nameList{}); l = l.last.Value().earlier {
		names = append(names, l.last.Value().name)
	}
	slices.SortFunc(names, compareSymbols)
	return names
}
