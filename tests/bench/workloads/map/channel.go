package main

import (
	"fmt"
	"os"
	"strconv"
	"sync"
)

func main() {
	size, _ := strconv.Atoi(os.Args[1])
	results := make([]int, size)
	items := make(chan int, 100)
	var workers sync.WaitGroup
	for worker := 0; worker < 100; worker++ {
		workers.Add(1)
		go func() {
			defer workers.Done()
			for item := range items {
				results[item-1] = item * 2
			}
		}()
	}
	for item := 1; item <= size; item++ {
		items <- item
	}
	close(items)
	workers.Wait()

	total := 0
	for _, result := range results {
		total += result
	}
	fmt.Println(total)
}
