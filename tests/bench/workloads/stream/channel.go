package main

import (
	"fmt"
	"os"
	"strconv"
	"sync"
)

func main() {
	size, _ := strconv.Atoi(os.Args[1])
	items, outcomes := make(chan int, 100), make(chan int, 100)
	var workers sync.WaitGroup
	for worker := 0; worker < 100; worker++ {
		workers.Add(1)
		go func() {
			defer workers.Done()
			for item := range items {
				outcomes <- item * 2
			}
		}()
	}
	go func() {
		for item := 1; item <= size; item++ {
			items <- item
		}
		close(items)
		workers.Wait()
		close(outcomes)
	}()

	total := 0
	for outcome := range outcomes {
		total += outcome
	}
	fmt.Println(total)
}
